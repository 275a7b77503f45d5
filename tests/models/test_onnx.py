"""The ONNX runtime against transformers, which runs the same checkpoints."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import constants

import prudent
from prudent.core.errors import MissingExtraError
from prudent.core.settings.defaults import DEFAULT_MODEL, DEFAULT_NLI_MODEL
from prudent.models import encoders, runtimes
from prudent.models.onnx import llama
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.encoders import PairClassifier
from prudent.models.onnx.graphs import quantised, rotation
from prudent.models.onnx.tokenizer import Tokenizer
from prudent.models.pytorch import encoders as pairs
from prudent.models.pytorch import hub
from prudent.models.pytorch.encoders import SentenceEncoder, TokenMatcher
from tests.conftest import SMALL_MODEL
from tests.support import tiny

LETTERS = "abcdefgh"
LLAMA_3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA_3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 32}
DECODERS = {
    "llama": ("llama", {}),
    "tied, with biases": ("llama", {"tie_word_embeddings": True, "attention_bias": True}),
    "llama 3": ("llama", {"rope_parameters": LLAMA_3, "head_dim": 16}),
    "mistral": ("mistral", {"sliding_window": None}),
    "qwen2": ("qwen2", {}),
}
BERT = tiny.SHAPE | {"intermediate_size": 48, "initializer_range": 0.2}
V3 = {"relative_attention": True, "share_att_key": True, "position_biased_input": False}
V3 |= {"norm_rel_ebd": "layer_norm", "pos_att_type": ["p2c", "c2p"], "position_buckets": 8}
ENCODERS = {
    "bert": BERT,
    "roberta": BERT,
    "xlm-roberta": BERT,
    "deberta-v2": BERT | V3 | {"max_position_embeddings": 32, "pooler_hidden_size": 32},
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 48},
}
TEXTS = ["a b", "c d", "h", "a b c d e f g h a b c d e"]


@pytest.fixture
def own_assets(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def saved(folder, network):
    with torch.no_grad():  # biases start at 0 and gains at 1, which would hide a mix-up
        for weight in network.parameters():
            weight += 0.1 * torch.randn_like(weight) * (weight.ndim == 1)
    network.save_pretrained(folder)
    tokenizer = tiny.tokenizer(LETTERS)
    tokenizer.pad_token = "</s>"
    tokenizer.save_pretrained(folder)
    return str(folder)


def saved_decoder(folder, kind="llama", **shape):
    network = tiny.network(kind, LETTERS, **tiny.LLAMA | shape)
    return saved(folder, network), network


def saved_encoder(folder, kind, **shape):
    torch.manual_seed(0)
    own = {"vocab_size": 10, "pad_token_id": tiny.END, "num_labels": 3} | ENCODERS[kind] | shape
    config = transformers.AutoConfig.for_model(kind, **own)
    return saved(folder, transformers.AutoModelForSequenceClassification.from_config(config))


@pytest.mark.parametrize("name", DECODERS)
def test_a_decoders_log_probabilities_are_those_of_a_plain_pass(name, tmp_path, monkeypatch):
    monkeypatch.setattr(llama, "_PREFILL_TOKENS", 3)
    kind, shape = DECODERS[name]
    folder, network = saved_decoder(tmp_path, kind, **shape)
    model, prompt = prudent.load_model(folder, runtime="onnx"), [0, 2, 3, 4, 5, 6, 7]
    samples = prudent.sample(model, "a b c d e f", n=24, max_tokens=20).samples
    assert max(len(sample.token_ids) for sample in samples) > 8  # so the cache grew
    for sample in (*samples, *model.score("a b c d e f", ["a c e g a c", ""])):
        ids = sample.token_ids
        plain = tiny.next_logprobs(network, prompt, ids)[:-1]
        assert sample.token_logprobs == pytest.approx(plain[range(len(ids)), ids], abs=1e-4)
        assert sample.token_entropies == pytest.approx(-(np.exp(plain) * plain).sum(1), abs=1e-4)


@pytest.mark.parametrize(
    "how",
    [{}, {"temperature": 0.6, "top_k": 4}, {"top_p": 0.7}, {"epsilon": 0.15}, {"beam": True}],
    ids=str,
)
def test_both_runtimes_draw_the_same_samples(how, tmp_path):
    folder, _ = saved_decoder(tmp_path)
    models = [prudent.load_model(folder, runtime=name) for name in ("onnx", "pytorch")]
    ours, theirs = (prudent.sample(m, ["a b", "c"], n=12, max_tokens=6, **how) for m in models)
    assert [b.texts for b in ours] == [b.texts for b in theirs]
    assert ours[0].origin == theirs[0].origin
    states = [model.hidden_states(ours[0]) for model in models]
    assert states[0] == pytest.approx(states[1], abs=1e-4)


def with_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("changes", [{"tie_word_embeddings": True}, {"rope_scaling": LLAMA_3}])
def test_a_config_that_contradicts_itself_or_its_weights_is_read_as_in_torch(changes, tmp_path):
    folder, _ = saved_decoder(tmp_path)
    with_config(tmp_path, **changes)
    models = [prudent.load_model(folder, runtime=name) for name in ("onnx", "pytorch")]
    [ours], [theirs] = (model.score("a b c d e f", ["a c e g a c"]) for model in models)
    assert ours.token_logprobs == pytest.approx(theirs.token_logprobs, abs=1e-4)


@pytest.mark.real_model
@pytest.mark.parametrize("name", [SMALL_MODEL, DEFAULT_NLI_MODEL])
def test_both_runtimes_cut_text_into_the_same_tokens(name):
    ours, theirs = Tokenizer(Checkpoint(name)), hub.load_tokenizer(name)
    how = {"add_special_tokens": True, "split_special_tokens": False, "verbose": False}
    for text in ("Steps:\n\n1. Mix", "a  12", " ½ ﬁne…", "Ｗide\u00a0e\u0301 [SEP]<|im_end|> "):
        ids = ours(text, **how)["input_ids"]
        assert theirs(text, **how)["input_ids"] == ids
        assert theirs.decode(ids, clean_up_tokenization_spaces=False) == ours.decode(ids)


def test_int8_is_near_float32_is_recorded_and_is_kept_to(tmp_path, own_assets):
    folder, network = saved_decoder(tmp_path / "model")
    model = prudent.load_model(folder, dtype="int8")
    belief = prudent.sample(model, "a b", n=16, max_tokens=8)
    assert (belief.origin.dtype, belief.origin.id.runtime) == ("int8", "onnx")
    gaps = [
        tiny.next_logprobs(network, [0, 2, 3], s.token_ids)[0, s.token_ids[0]] - s.token_logprobs[0]
        for s in belief.samples
    ]
    assert 1e-5 < np.abs(gaps).max() < 0.2
    [kept] = own_assets.rglob("*.safetensors")
    topped_up = prudent.sample(folder, belief.first(3), n=16)
    assert topped_up.samples == belief.samples
    kept.write_bytes(kept.read_bytes()[:-100])
    assert prudent.sample(prudent.load_model(folder, dtype="int8"), belief.first(3), n=16) == belief


def test_no_two_neighbouring_products_can_overflow_sixteen_bits():
    weight = np.random.default_rng(0).standard_t(2, (300, 128)).astype(np.float32)
    whole, scales = quantised(weight)
    in_twos = whole.astype(int).reshape(64, 2, -1)
    assert 255 * np.abs(in_twos.sum(1)).max() < 2**15
    turn = rotation(128)
    restored = ((whole * scales).T.reshape(-1, 64) @ turn.T).reshape(weight.shape)
    assert np.linalg.norm(restored - weight) < 0.02 * np.linalg.norm(weight)


@pytest.mark.parametrize("kind", ENCODERS)
def test_an_encoders_numbers_are_those_of_transformers(kind, tmp_path):
    folder = saved_encoder(tmp_path, kind)
    asked = [(one, other) for one in TEXTS for other in TEXTS]
    ours = encoders.pair_scorer(folder, "cpu", "float32", None)
    assert isinstance(ours, PairClassifier)
    assert ours.logits(asked) == pytest.approx(pairs.PairClassifier(folder).logits(asked), abs=1e-5)
    vectors = encoders.embedder(folder, "cpu", None).vectors(TEXTS)
    assert vectors == pytest.approx(SentenceEncoder(folder).vectors(TEXTS), abs=1e-5)
    matchers = encoders.matcher(folder, "cpu", "float32", 1, None)
    matchers = matchers, TokenMatcher(folder, "cpu", None, 1)
    for samples in (TEXTS, TEXTS[:0:-1]):
        found, due = (matcher.f1(TEXTS, samples) for matcher in matchers)
        assert found == pytest.approx(due, abs=1e-5)


def test_what_it_cannot_run_is_said_and_not_swapped(tmp_path, monkeypatch):
    folder, _ = saved_decoder(tmp_path / "window", "mistral", sliding_window=4)
    for asked in ({"runtime": "onnx"}, {"dtype": "int8"}):
        with pytest.raises(prudent.ModelError, match=r"cannot run .* within a window"):
            prudent.load_model(folder, **asked)
    with pytest.raises(prudent.InputError, match="int8 runs on the `runtime` onnx"):
        prudent.load_model(folder, runtime="pytorch", dtype="int8")
    unusual = saved_encoder(tmp_path / "relu", "bert", hidden_act="relu")
    assert isinstance(encoders.pair_scorer(unusual, "cpu", "float32", None), pairs.PairClassifier)
    monkeypatch.setitem(runtimes._PACKAGES, "local", ("a_package_that_is_not_there",))
    with pytest.raises(MissingExtraError, match=r"unusual kind of bert.*\[local\]"):
        encoders.pair_scorer(unusual, "cpu", "float32", None)
    monkeypatch.setitem(runtimes._PACKAGES, "onnx", ("a_package_that_is_not_there",))
    with pytest.raises(MissingExtraError, match=r"int8 needs .*\[onnx\]"):
        prudent.load_model(folder, dtype="int8")


def test_a_stored_policy_keeps_the_precision_that_it_was_calibrated_in(tmp_path, monkeypatch):
    from tests.support.questions import questions

    prudent.calibrate(questions(200), risk=0.4, meaning="lexical").save(path := tmp_path / "p.json")
    stored = json.loads(path.read_text())
    assert stored["calibration"]["settings"]["precision"] == "int8"
    assert prudent.Pipeline(prudent.Policy(), device="cuda").tools().precision == "float32"
    assert prudent.Pipeline(prudent.Policy.load(path), device="cuda").tools().precision == "int8"
    [changed] = prudent.answer(questions(1), policy=path, precision="float32")
    assert not changed.certified
    assert "precision 'int8', not 'float32'" in " ".join(changed.notes)
    first = {"sampling": {}, "rule": stored["rule"], "meaning": "lexical"}
    path.write_text(json.dumps({"kind": "policy", "format_version": 1, **first}))
    assert prudent.Pipeline(prudent.Policy.load(path)).tools().precision == "float32"


@pytest.mark.real_model
def test_the_default_model_is_in_int8_unless_its_samples_were_not():
    from prudent.core.identity import ModelId, ModelSpec
    from prudent.models.loading import identify, kept_to

    spec = ModelSpec(device="cpu")
    assert identify(spec).dtype == "int8"
    assert identify(kept_to(spec, ModelId(DEFAULT_MODEL, dtype="float32"))).dtype == "float32"
    assert identify(ModelSpec(name=SMALL_MODEL, device="cpu")).dtype == "float32"


@pytest.mark.real_model
@pytest.mark.parametrize("name", [SMALL_MODEL, DEFAULT_NLI_MODEL, "sentence-transformers/LaBSE"])
def test_texts_get_the_tokens_that_transformers_gives_them(name):
    texts = [
        "Tromsø’s 1st  mayor?\n",
        "東京は首都です。",
        "ﬁ½ Ünï <|im_end|> [SEP]",
        " x\ty 🙂",
        "",
    ]
    theirs = transformers.AutoTokenizer.from_pretrained(name)(texts, split_special_tokens=True)
    assert [e.ids for e in Tokenizer(Checkpoint(name)).encodings(texts)] == theirs["input_ids"]


@pytest.mark.real_model
def test_asking_comparing_and_scoring_need_no_torch(small_model):
    program = f"""
import json, sys
sys.modules["torch"] = sys.modules["transformers"] = None
import prudent
belief = prudent.sample(prudent.load_model({SMALL_MODEL!r}), "Where is Oslo?", n=3, max_tokens=8)
rows = prudent.utility("nli").matrix(["A dog runs."], ["A dog is running.", "No dog runs."])
[score] = prudent.load_metric("minilm").score([("Das Haus ist rot.", "The house is red.")])
print(json.dumps([belief.texts, rows.tolist(), score.score]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    texts, [entailed], score = json.loads(done.stdout)
    assert tuple(texts) == prudent.sample(small_model, "Where is Oslo?", n=3, max_tokens=8).texts
    assert entailed[0] > 0.8 > 0.1 > entailed[1]
    from prudent.metric.loading import opened

    in_torch = opened("minilm", "cpu", None, {}, to_train=True)
    [due] = in_torch.score([("Das Haus ist rot.", "The house is red.")])
    assert score == pytest.approx(due.score, abs=1e-4)
