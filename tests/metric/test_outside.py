"""Models of other makes, against their definitions, and error bars over them.

`benchmarks.peers.beside_outside` compares the same loaders with the models' own libraries.
"""

import math
from dataclasses import replace

import pytest
import torch
import transformers
import yaml

import prudent
from prudent import Segment
from prudent.metric.external.chat import score_in
from prudent.metric.external.unified import _with_spans
from tests.support import tiny
from tests.support.endpoint import choice, completion
from tests.support.files import write_jsonl
from tests.support.translations import WORDS, as_rows, scored

ROWS = [Segment("a b c", "d bad", "d e"), Segment("f", "g h a b", "g a"), Segment("c c", "e", "h")]


def saved_tokenizer(folder, single):
    from tokenizers.processors import TemplateProcessing

    tokenizer = tiny.tokenizer([*WORDS, "source", "candidate", "reference", ":"])
    tokenizer.pad_token = "</s>"
    end = [("</s>", tokenizer.pad_token_id)]
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(single, special_tokens=end)
    tokenizer.save_pretrained(folder)
    return tokenizer


def scores(metric, rows):
    return [row.score for row in metric.score(rows)]


@pytest.fixture
def kiwi(tmp_path):
    """Its folder, and its score of a sequence."""
    torch.manual_seed(0)
    tokenizer = saved_tokenizer(tmp_path / "xlmr", "</s> $A </s>")
    shape = tiny.SHAPE | {"intermediate_size": 8, "max_position_embeddings": 44}
    config = transformers.XLMRobertaConfig(vocab_size=20, initializer_range=0.5, **shape)
    config.save_pretrained(tmp_path / "xlmr")
    network = transformers.XLMRobertaModel(config, add_pooling_layer=False).eval()
    head = torch.nn.Sequential(
        torch.nn.Linear(32, 8), torch.nn.Tanh(), torch.nn.Identity(), torch.nn.Linear(8, 1)
    )
    weights = network.state_dict(prefix="encoder.model.") | head.state_dict(prefix="estimator.ff.")
    own = {"pretrained_model": str(tmp_path / "xlmr"), "hidden_sizes": [8], "sent_layer": 2}
    own["input_segments"] = ["mt", "src"]
    (tmp_path / "kiwi/checkpoints").mkdir(parents=True)
    beside = {"class_identifier": "unified_metric", "sent_layer": 1}  # the checkpoint's own wins
    (tmp_path / "kiwi/hparams.yaml").write_text(yaml.safe_dump(beside))
    stored = {"state_dict": weights, "hyper_parameters": own}
    torch.save(stored, tmp_path / "kiwi/checkpoints/model.ckpt")

    def score(row):
        ids = tokenizer(row.mt)["input_ids"] + tokenizer(row.src)["input_ids"]
        return head(network(torch.tensor([ids])).last_hidden_state[0, 0]).item()

    return tmp_path / "kiwi", score


def test_cometkiwi_reads_the_translation_and_then_the_source(kiwi):
    folder, score = kiwi
    assert scores(prudent.load_metric(folder), ROWS) == pytest.approx([*map(score, ROWS)], abs=1e-5)


def test_a_row_past_the_models_limit_is_parted_and_not_cut(kiwi):
    folder, score = kiwi
    halves = [Segment("a " * 14, "c " * 14), Segment("b " * 13 + "bad", "d " * 13 + "bad")]
    row = Segment(*(f"{getattr(halves[0], s)} {getattr(halves[1], s)}" for s in ("src", "mt")))
    assert scores(prudent.load_metric(folder), [row]) == pytest.approx(
        [min(map(score, halves))], abs=1e-5
    )


def test_error_bars_keep_the_scores_and_refuse_another_checkpoint(kiwi, encoder, tmp_path):
    folder, score = kiwi
    rows = [replace(row, score=score(row) + row.score / 100) for row in scored(60)]
    settings = {"base": str(folder), "method": "dup", "encoder": encoder, "epochs": 1}
    prudent.train_metric(rows, tmp_path / "bars", **settings)
    [found] = prudent.load_metric(tmp_path / "bars").score(ROWS[:1])
    assert found.low < found.score == pytest.approx(score(ROWS[0]), abs=1e-5)
    stored = torch.load(folder / "checkpoints/model.ckpt")
    stored["state_dict"]["estimator.ff.3.bias"] += 1
    torch.save(stored, folder / "checkpoints/model.ckpt")
    with pytest.raises(prudent.InputError, match="has changed since"):
        prudent.load_metric(tmp_path / "bars")


def test_xcomet_blends_its_regressions_with_its_spans():
    tags = torch.eye(4)[[0, 1, 3, 0, 2, 2, 0]]  # a span that opens as minor, and a major one
    expected = 0.12 * 0.5 + 0.33 * 1 + 0.33 * 0.8 + 0.22 * (25 - 1 - 5) / 25
    assert _with_spans([0.5, 1.2, 0.8], [tags] * 3) == pytest.approx(expected)


def test_metricx_is_negated_and_reads_every_reference(tmp_path):
    torch.manual_seed(0)
    tokenizer = saved_tokenizer(tmp_path, "$A </s>")
    sizes = {"d_model": 4, "d_kv": 4, "d_ff": 4, "num_layers": 1, "num_heads": 1}
    network = transformers.MT5ForConditionalGeneration(transformers.MT5Config(**sizes)).eval()

    def errors(text):
        ids = torch.tensor([tokenizer(text)["input_ids"][:-1]])
        return network(ids, decoder_input_ids=torch.tensor([[0]])).logits[0, 0, 250_089].item()

    plain = "source: a b candidate: c d"
    network.lm_head.weight.data[250_089] *= math.copysign(1, errors(plain))
    network.save_pretrained(tmp_path)
    each = [errors(plain + more) for more in ("", " reference: c", " reference: e f")]
    assert 0 < min(each) < max(each) < 25
    rows = [Segment("a b", "c d"), Segment("a b", "c d", "c"), Segment("a b", "c d", ["c", "e f"])]
    assert scores(prudent.load_metric(f"metricx-24:{tmp_path}"), rows) == pytest.approx(
        [-each[0], -each[1], -(each[1] + each[2]) / 2], abs=1e-5
    )
    with pytest.raises(prudent.InputError, match="needs references"):
        prudent.load_metric(f"metricx-23:{tmp_path}").score(rows[:1])


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Critical:\nno-error\nMajor:\nno-error\nMinor:\nno-error", 0),
        ('Critical:\nno-error\nMajor:\nomission - "a"\nstyle - "b"\nMinor:\ngrammar - "c"', -11),
        ("**Critical:** None\n\n**Major errors:**\n- wrong term\n\nOverall it is fair.", -5),
        ("Critical:\nuntranslated\nMajor:\nomission", -25),
        ('[{"severity": "minor"}, {"severity": "Major"}]', -6),
        ("<think>Major: is it?</think>No errors found.", 0),
        ("I cannot help with that.", math.nan),
        ("", math.nan),
    ],
)
def test_a_list_of_errors_is_scored_as_mqm(reply, score):
    assert score_in(reply) == pytest.approx(score, nan_ok=True)


def test_a_chat_model_gets_error_bars_and_its_endpoint_is_never_taken_from_a_file(cli, endpoint):
    def annotate(request):
        errors = "".join(f"\nwrong {n}" for n in range(request.prompt.count("bad")))
        return completion(choice(f"Critical:\nno-error\nMinor:{errors}"))

    endpoint.respond, at = annotate, ["--base-url", endpoint.url]
    write_jsonl("scored.jsonl", as_rows(scored(40, noise=0.1)))
    write_jsonl("new.jsonl", [{"src": "a b", "mt": "bad bad c", "lp": "xx-yy"}])
    made = cli("metric", "calibrate", "scored.jsonl", "--metric", "mqm:mock", *at, "-o", "bars")
    assert made.status == 0
    [row] = cli("metric", "score", "new.jsonl", "--metric", "bars", *at).rows
    assert row["low"] < row["score"] == -2 < row["high"]
    assert endpoint.url in cli("metric", "score", "new.jsonl", "--metric", "bars").error
    endpoint.respond = lambda _: completion(choice("Nice!"))
    with pytest.raises(prudent.ModelError, match="no list of errors for 3 of 3"):
        prudent.load_metric("mqm:mock", base_url=endpoint.url).score(ROWS)


def test_stored_scores_that_count_errors_are_negated(caplog):
    rows = [replace(row, base_score=(row.id % 5) / 9 - row.score) for row in scored(120)]
    metric = prudent.train_metric(rows, base="base_score", method="fixed")
    assert "lower is taken to be better" in caplog.text
    assert scores(metric, rows[:3]) == pytest.approx([-row.base_score for row in rows[:3]])


def test_a_metric_that_tells_nothing_says_so_whenever_it_is_loaded(tmp_path, caplog):
    rows = [replace(row, base_score=row.id % 2) for row in scored(200)]
    prudent.train_metric(rows, tmp_path / "m", base="base_score", method="fixed")
    caplog.clear()
    prudent.load_metric(tmp_path / "m")
    assert "do not rely on the metric" in caplog.text
