"""The steps of the pipeline, through the public names."""

import threading
from dataclasses import replace
from pathlib import Path

import pytest

import prudent
from prudent import Belief, InputError, Sample
from prudent.beliefs.belief import question_of
from prudent.core.scope import AbandonedError, Scope
from prudent.core.stats import is_for_fitting
from prudent.parsing.registry import parsers_for
from tests.support.endpoint import choice, completion
from tests.support.files import read_jsonl, write_jsonl
from tests.support.questions import questions, write_questions

LEXICAL = {"meaning": "lexical"}
THOUGHTS = [
    Sample('<think>Rome? No.</think> {"city": "Lima"}', logprob=-3.0),
    Sample('<think>It is Lima.</think>\n{"city": "Lima", "sure": true}', logprob=-2.0),
    Sample('<think>It is Lima.</think>{"city": "Rome"}', logprob=-1.0),
    Sample("<think>It is Lima, or", logprob=-9.0, finish="length"),
]


def test_parsers_run_in_order_and_thoughts_are_never_shown():
    belief = Belief("Where?", THOUGHTS)
    settings = LEXICAL | {"rule": "map", "quantifier": "agreement"}
    answer = prudent.answer(belief, extract=["thinking", "json:city"], **settings)
    assert (answer.answer, answer.confidence) == ('{"city": "Lima", "sure": true}', 0.5)
    assert answer.belief == belief
    assert prudent.quantify(belief, "sequence-logprob", extract="thinking", rule="map") == -1
    assert prudent.decide(belief, "map", extract="thinking").text == '{"city": "Rome"}'


def test_a_list_of_parsers_is_stored_and_certified(tmp_path):
    forms = ["thinking", r"regex:\w+"]
    policy = prudent.calibrate(
        questions(200), risk=0.3, extract=forms, output=tmp_path / "p", **LEXICAL
    )
    assert prudent.Policy.load(tmp_path / "p") == policy
    assert prudent.answer(questions(1), policy=tmp_path / "p")[0].certified
    assert not prudent.answer(questions(1), policy=policy, extract=forms[1])[0].certified


def test_sentences_cuts_what_is_shown():
    [parsed] = parsers_for("sentences")[0].parse(None, [prudent.Parsed.of("It rains. Does it?")])
    assert [claim[:2] for claim in parsed.claims] == [(0, 9), (10, 18)]


def test_decide_warns_of_what_it_does_not_read(caplog):
    belief = Belief("q", ["a"] * 12 + ["b"] * 20)
    assert (
        prudent.decide(belief, "majority", early_stop=True, threshold=0.5, diagonal=True).text
        == "b"
    )
    assert all(name in caplog.text for name in ("early_stop", "threshold", "diagonal"))


def test_hedging_claims_draws_as_many_samples_as_hedging(cli, endpoint):
    cli(
        "hedge",
        write_jsonl("in.jsonl", [{"prompt": "q"}]),
        "--claims",
        "--meaning",
        "lexical",
        *endpoint.flags,
    )
    assert (endpoint.requests[0].body["n"], endpoint.requests[0].body["max_tokens"]) == (20, 256)


def test_requests_on_pool_threads_count_and_stop_in_the_callers_scope(endpoint):
    model, scope = prudent.load_model("mock", base_url=endpoint.url), Scope()
    with scope.entered():
        prudent.sample(model, ["a", "b", "c"], n=2)
        assert scope.usage["requests"] == 3
        endpoint.respond = lambda _: completion(choice("x"))._replace(delay=600)
        threading.Timer(0.2, scope.abandon).start()
        with pytest.raises(AbandonedError):
            prudent.sample(model, ["a", "b", "c"], n=1)


def test_a_server_starts_with_model_weights_and_decides_with_its_tokenizer(serve, endpoint):
    serve(*endpoint.flags, "--meaning", "lexical", "--weights", "model")
    served = serve(
        *endpoint.flags, "--meaning", "lexical", "--utility", "bleu", "--tokenizer", "zh"
    )
    body = {"samples": ["今天下雨", "今天不下雨"], "utility": "bleu"}
    assert "tokenizer:zh" in served.call("/v1/decide", body).json()["signature"]


def test_the_risk_that_is_offered_does_not_depend_on_certifying_labels():
    beliefs, offers = questions(200), set()
    for gold in ("gold", "none of them"):
        relabelled = [
            b if is_for_fitting(question_of(b)) else replace(b, references=[gold]) for b in beliefs
        ]
        with pytest.raises(prudent.UnreachableError, match="can be certified") as failure:
            prudent.calibrate(relabelled, risk=0.025, **LEXICAL)
        offers.add(str(failure.value))
    assert len(offers) == 1


def test_the_file_verbs_in_python(cli):
    path = write_questions("in.jsonl", beliefs := questions(200))
    assert prudent.run_file("answer", path, "out.jsonl", **LEXICAL).rows == 200
    assert prudent.run_file("answer", path, "out.jsonl", **LEXICAL).reused == 200
    assert read_jsonl("out.jsonl") == cli("answer", path, "--meaning", "lexical").rows
    assert prudent.evaluate(beliefs, workers=2, **LEXICAL) == prudent.evaluate(path, **LEXICAL)
    assert "at least 22 certifying" in prudent.plan(risk=0.1)  # 0.9 ** 22 < 0.1 < 0.9 ** 21

    assert prudent.label(beliefs, "sheet.csv", **LEXICAL) == 200
    head, *rows = Path("sheet.csv").read_text("utf-8").splitlines()
    marked = [("yes" if row.startswith(",gold") else "no") + row for row in rows]
    Path("sheet.csv").write_text("\n".join([head, *marked]), "utf-8")
    by_marks = prudent.calibrate(beliefs, risk=0.3, marks="sheet.csv", **LEXICAL)
    assert by_marks.threshold == prudent.calibrate(beliefs, risk=0.3, **LEXICAL).threshold


def test_a_users_own_page_or_dataset_is_not_lost(cli):
    path = write_questions("in.jsonl", questions(80))
    Path("mine.html").write_text("<!doctype html><p>Mine")
    with pytest.raises(InputError, match="not from this command"):
        prudent.evaluate(path, report="mine.html", **LEXICAL)
    own = write_jsonl("mine.jsonl", [{"prompt": "q", "completion": "mine"}])
    for _ in range(2):
        assert cli("tune", "sft", path, "--export", own).status == 0
    assert [read_jsonl(kept) for kept in Path().glob("*.kept-*")] == [
        [{"prompt": "q", "completion": "mine"}]
    ]
