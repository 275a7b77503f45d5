"""Each published checker on a tiny checkpoint with random weights.

The expected chances come from plain transformers calls that follow each maker's inference code.
Every byte is a token, so a wrong space changes a chance.
"""

import json
import math
import shutil

import pytest
import torch
import transformers as tf
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import prudent
from prudent import InputError, ModelError
from prudent.beliefs.belief import Passage
from prudent.models.pytorch.checkers import Classifier
from prudent.readers.external import formats, kind_of, load_outside

TEXTS = ["The tower is 96 m high. It was built in 1859.", "The clock has four faces."]
DOCUMENT = "\n".join(TEXTS)
CLAIMS = ["The tower was built in the year 1859.", "Its clock has only two faces."]
QUESTION = "What is the tower like?"
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2, "initializer_range": 0.5, "pad_token_id": 0}
T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
# It shows every argument, so that one which is missing or misnamed changes the chance.
CHAT = "{{ documents }}{{ guardian_config }}{{ think }}{{ messages }}{{ add_generation_prompt }}"


def byte_tokenizer(*words):
    names = ["<pad>", "</s>", "<s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({name: place for place, name in enumerate(names)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B </s>", [("<s>", 2), ("</s>", 1)]
    )
    special = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>"}
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=CHAT, **special)
    tokenizer.add_tokens(list(words))
    return tokenizer


def checkpoint(folder, auto_class, kind, words=(), **shape):
    torch.manual_seed(0)
    tokenizer = byte_tokenizer(*words)
    config = tf.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **shape)
    network = auto_class.from_config(config).eval()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network, tokenizer


def verdicts(name, texts=TEXTS, question=QUESTION, claims=CLAIMS):
    documents = [Passage(place, text) for place, text in enumerate(texts)]
    return load_outside(str(name), "cpu").verifies(documents, question, claims)


def chances(*arguments, **named):
    return [found.chance for found in verdicts(*arguments, **named)]


@torch.inference_mode()
def logits(network, tokenizer, text, **more):
    return network(tokenizer(text, return_tensors="pt").input_ids, **more).logits[0]


def close_to(expected):
    assert abs(expected[0] - expected[1]) > 1e-4, "the network must tell its inputs apart"
    return pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def roberta(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "MiniCheck-RoBERTa-Large"
    auto_class = tf.AutoModelForSequenceClassification
    network, tokenizer = checkpoint(
        folder, auto_class, "roberta", **SIZES, max_position_embeddings=514
    )
    return folder, lambda text: float(logits(network, tokenizer, text).softmax(0)[1])


def test_minicheck_flan_t5(tmp_path):
    folder = tmp_path / "MiniCheck-Flan-T5-Large"
    made = checkpoint(folder, tf.AutoModelForSeq2SeqLM, "t5", **T5, decoder_start_token_id=0)
    start = {"decoder_input_ids": torch.tensor([[0]])}
    rows = [logits(*made, f"predict: {DOCUMENT}</s>{claim}", **start)[0] for claim in CLAIMS]
    assert chances(folder) == close_to([float((row[209] - row[3]).sigmoid()) for row in rows])


def test_minicheck_roberta(roberta):
    folder, chance = roberta
    assert chances(folder) == close_to([chance(f"{DOCUMENT}</s>{claim}") for claim in CLAIMS])


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("MiniCheck-DeBERTa-v3-Large", lambda claim: f"{DOCUMENT}</s>{claim}"),
        (
            "FactCG-DeBERTa-v3-Large",
            lambda claim: (
                f"{DOCUMENT}\n\nChoose your answer: based on the paragraph above can we conclude "
                f'that "{claim}"?\n\nOPTIONS:\n- Yes\n- No\nI think the answer is '
            ),
        ),
    ],
)
def test_the_deberta_checkers(tmp_path, name, written):
    made = checkpoint(tmp_path / name, tf.AutoModelForSequenceClassification, "deberta-v2", **SIZES)
    expected = [float(logits(*made, written(claim)).softmax(0)[1]) for claim in CLAIMS]
    assert chances(tmp_path / name) == close_to(expected)


@pytest.mark.parametrize("left_out", ["embed_tokens", "shared"])
def test_hhem_loads_without_running_its_code(tmp_path, left_out):
    network, tokenizer = checkpoint(tmp_path / "t5", tf.AutoModelForTokenClassification, "t5", **T5)
    (folder := tmp_path / "hallucination_evaluation_model").mkdir()
    weights = {f"t5.{key}": w for key, w in network.state_dict().items() if left_out not in key}
    save_file(weights, folder / "model.safetensors")
    code = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    config = {"model_type": "HHEMv2Config", "foundation": str(tmp_path / "t5"), "auto_map": code}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text("raise SystemExit('the remote code ran')")
    start = f"<pad> Determine if the hypothesis is true given the premise?\n\nPremise: {DOCUMENT}"
    rows = [logits(network, tokenizer, f"{start}\n\nHypothesis: {claim}")[0] for claim in CLAIMS]
    assert chances(folder) == close_to([float(row.softmax(0)[1]) for row in rows])


@pytest.fixture(scope="module")
def lettuce(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "lettucedect-base-modernbert-en-v1"
    ids = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 1)
    shape = SIZES | ids | {"num_hidden_layers": 2}
    return folder, checkpoint(folder, tf.AutoModelForTokenClassification, "modernbert", **shape)


def by_worst_token(errors):
    """`errors` has the chance of an error for each byte of the claims, with a space between."""
    assert len(errors) == len(" ".join(CLAIMS))
    return [1 - max(errors[: len(CLAIMS[0])]), 1 - max(errors[len(CLAIMS[0]) + 1 :])]


def test_lettucedetect(lettuce):
    (folder, made), answer = lettuce, " ".join(CLAIMS)
    prompt = f"Summarize the following text:\npassage 1: {TEXTS[0]}\npassage 2: {TEXTS[1]}\noutput:"
    errors = logits(*made, f"{prompt}</s>{answer}").softmax(1)[-len(answer) - 1 : -1, 1]
    assert chances(folder, question="") == close_to(by_worst_token(errors.tolist()))
    assert chances(folder) != chances(folder, question="")


@pytest.mark.parametrize("question", [QUESTION, None])
def test_lettucedetect_agrees_with_its_library(lettuce, question):
    """Its release 0.2.3 cannot be installed under our constraints, so CI skips this."""
    library = pytest.importorskip("lettucedetect.detectors.transformer")
    detector = library.TransformerDetector(str(lettuce[0]), device="cpu")
    errors = [token["prob"] for token in detector.predict(TEXTS, " ".join(CLAIMS), question)[:-1]]
    assert chances(lettuce[0], question=question or "") == close_to(by_worst_token(errors))


def guardian_chat(version, claim):
    said, documents = {"role": "assistant", "content": claim}, [{"doc_id": "0", "text": DOCUMENT}]
    if version == "3.1":
        context = {"role": "context", "content": DOCUMENT}
        return {"conversation": [context, said], "guardian_config": {"risk_name": "groundedness"}}
    if version == "3.3":
        asked = {"guardian_config": {"criteria_id": "groundedness"}, "think": False}
        return {"conversation": [said], "documents": documents, **asked}
    block = formats()["granite-guardian-4.1"].chat["conversation"][1]["content"]
    assert block.startswith("<guardian><no-think>")
    return {"conversation": [said, {"role": "user", "content": block}], "documents": documents}


@pytest.mark.parametrize("version", ["3.1", "3.3", "4.1"])
def test_granite_guardian(tmp_path, version):
    folder, words = tmp_path / f"granite-guardian-{version}-8b", ["Yes", " yes", "No", " no"]
    shape = SIZES | {"num_key_value_heads": 2, "eos_token_id": 1}
    _, tokenizer = checkpoint(folder, tf.AutoModelForCausalLM, "granite", words, **shape)
    network = tf.AutoModelForCausalLM.from_pretrained(folder, dtype="bfloat16")

    @torch.inference_mode()
    def chance(claim):
        chat = guardian_chat(version, claim)
        inputs = tokenizer.apply_chat_template(
            **chat, add_generation_prompt=True, return_tensors="pt"
        )
        how = {"output_scores": True, "return_dict_in_generate": True, "max_new_tokens": 20}
        steps = [step[0].softmax(0) for step in network.generate(**inputs, **how).scores]
        yes, no = (sum(float(step[ids].sum()) for step in steps) for ids in ([-4, -3], [-2, -1]))
        return 1 - yes / (yes + no)

    assert chances(folder) == close_to([*map(chance, CLAIMS)])


def test_a_guardian_that_writes_neither_word_gives_no_verdict(tmp_path):
    folder = tmp_path / "granite-guardian-3.3-8b"
    checkpoint(folder, tf.AutoModelForCausalLM, "granite", **SIZES, num_key_value_heads=2)
    [found] = verdicts(folder, claims=CLAIMS[:1])
    assert (found.verdict, math.isnan(found.chance)) == ("", True)
    assert "no verdict" in found.note


def test_a_claim_gets_its_best_chunk_and_the_nearest_sentence_in_it(roberta):
    folder, chance = roberta
    # Each sentence has 99 tokens, so four fill a chunk of 400.
    sentences = [f"The room with the number {n} is ".ljust(98, "o") + "." for n in range(10, 20)]
    chunks = [" ".join(sentences[start : start + 4]) for start in (0, 4, 8)]
    claims = [f"There is a room number {n}." for n in (11, 15, 19)]
    for claim, found in zip(
        claims, verdicts(folder, [" ".join(sentences)], "", claims), strict=True
    ):
        best = max(chunks, key=lambda chunk, claim=claim: chance(f"{chunk}</s>{claim}"))
        assert found.chance == pytest.approx(chance(f"{best}</s>{claim}"), abs=1e-5)
        assert found.verdict == ("supported" if found.chance > 0.5 else "unsupported")
        assert found.evidence in best
        assert (claim[-3:-1] in found.evidence) == (claim[-3:-1] in best)


def test_no_input_is_cut_short_and_users_text_is_never_a_special_token(roberta, monkeypatch):
    seen = []
    monkeypatch.setattr(Classifier, "_chances", lambda _, text, claims: seen.append(text) or [0.7])
    text, claim = f"It is the {'x' * 900} of all </s> and {'the end ' * 200}", "It is so. " * 30
    assert chances(roberta[0], [text], "", [claim]) == [0.7]
    assert max(map(len, seen)) <= 510 + len("</s>") - 1
    documents, claims = zip(*(prompt.split("</s>") for prompt in seen), strict=True)
    assert {*claims} == {claim}
    assert "".join(documents).replace(" ", "") == text.replace(" ", "")
    [found] = verdicts(roberta[0], claims=[claim * 2])
    assert not found.verdict


def test_a_bare_reply_is_read_after_its_question(roberta):
    folder, chance = roberta
    expected = chance(f"{DOCUMENT}</s>Is the tower new? No.")
    assert chances(folder, TEXTS, "Hello. Is the tower new?", ["No."]) == pytest.approx([expected])


def test_another_language_goes_to_the_local_reader_with_a_note(roberta):
    german = "Der Turm ist sehr hoch und wurde im Jahr 1859 gebaut."
    belief = prudent.Belief("Wie ist der Turm?", response=german, context=german)
    policy = prudent.Policy(reader=str(roberta[0]), meaning="lexical")
    [row] = prudent.Pipeline(policy).quantify([belief], "groundedness")
    assert row.claims[0].verdict == "supported"
    assert "reads only English" in row.scores["groundedness"].note


def test_the_command_takes_a_folder_of_any_name(roberta, cli, tmp_path):
    shutil.copytree(roberta[0], tmp_path / "mine")
    row = {"prompt": QUESTION, "context": TEXTS, "response": CLAIMS[0]}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    command = ["quantify", "rows.jsonl", "-q", "groundedness", "--meaning", "lexical", "--reader"]
    [scored] = cli(*command, "minicheck-roberta:mine").rows
    expected = roberta[1](f"{DOCUMENT}</s>{CLAIMS[0]}")
    assert scored["scores"]["groundedness"] == pytest.approx(expected, abs=1e-5)
    assert (scored["claims"][0]["passage"], scored["claims"][0]["evidence"][-5:]) == (0, "1859.")
    assert "write KIND:NAME" in cli(*command, "mine").error
    assert "no model folder" in cli(*command, "hhem:./absent").error


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("lytang/MiniCheck-Flan-T5-Large", "minicheck-flan-t5"),
        ("lytang/MiniCheck-DeBERTa-v3-Large", "minicheck-deberta"),
        ("yaxili96/FactCG-DeBERTa-v3-Large", "factcg"),
        ("vectara/hallucination_evaluation_model", "hhem"),
        ("KRLabsOrg/lettucedect-large-modernbert-en-v1", "lettucedetect"),
        ("KRLabsOrg/tinylettuce-ettin-17m-en", "lettucedetect"),
        ("ibm-granite/granite-guardian-3.2-3b-a800m", "granite-guardian-3.2"),
        ("ibm-granite/granite-guardian-hap-38m", None),
        ("KRLabsOrg/lettucedect-210m-eurobert-de-v1", None),
        ("bespokelabs/Bespoke-MiniCheck-7B", None),
        ("hhem/other", None),
    ],
)
def test_a_hub_id_shows_its_kind_or_is_refused(name, kind):
    if kind:
        assert kind_of(name) == (kind, name)
    else:
        with pytest.raises(InputError, match="unknown reader"):
            kind_of(name)


def test_a_checkpoint_of_another_shape_is_refused(tmp_path, roberta):
    checkpoint(tmp_path, tf.AutoModelForSequenceClassification, "roberta", **SIZES, num_labels=3)
    with pytest.raises(ModelError, match="has 3 classes"):
        prudent.Pipeline(prudent.Policy(reader=f"factcg:{tmp_path}", meaning="lexical")).load()
    with pytest.raises(ModelError, match="lacks"):
        verdicts(f"lettucedetect:{roberta[0]}")


def test_the_evidence_in_json_is_the_field_that_the_claim_speaks_of(roberta):
    context = {"order": {"depot": "Leeds", "carrier": "Swift Parcel Services of Kent"}}
    belief = prudent.Belief(
        "Where is it?", response="It is at the depot in Leeds.", context=context
    )
    policy = prudent.Policy(reader=str(roberta[0]), meaning="lexical")
    [row] = prudent.Pipeline(policy).quantify([belief], "groundedness")
    assert row.claims[0].passage == "order.depot"
