import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import prudent
from prudent import Belief, InputError, Origin, Policy, Sample, Sampling, UnreachableError
from prudent.beliefs.belief import question_of
from prudent.core.stats import is_for_fitting
from prudent.quantifiers.registry import QUANTIFIERS
from tests.support.judge import saying, weighing
from tests.support.questions import questions, write_questions

LEXICAL = {"meaning": "lexical"}
ORIGIN = Origin("m", Sampling(n=10, template="Q: {prompt}"), revision="r1", dtype="float32")


@pytest.fixture(scope="module")
def policy():
    return prudent.calibrate(questions(500, origin=ORIGIN), risk=0.2, **LEXICAL)


def fresh(count=1, **changes):
    return questions(count, seed=1, origin=replace(ORIGIN, **changes))


def risk_of(answers):
    return np.mean([answer.answer != "gold" for answer in answers if not answer.abstained])


def test_the_promise_holds_on_new_questions(policy):
    answers = prudent.answer(fresh(1500), policy=policy)
    assert risk_of(answers) <= 0.2
    coverage = np.mean([not answer.abstained for answer in answers])
    assert coverage == pytest.approx(policy.calibration.coverage, abs=0.07)
    assert coverage > 0.5
    assert {(a.certified, a.confidence_kind) for a in answers} == {(True, "calibrated")}
    right = [prudent.answer(a.belief, **LEXICAL).answer == "gold" for a in answers[:600]]
    assert np.mean([a.confidence for a in answers[:600]]) == pytest.approx(np.mean(right), abs=0.06)
    assert not any(answer.text.endswith("is certain.") for answer in answers)


@pytest.mark.parametrize(
    "settings",
    [{}, {"calibrator": "isotonic"}, {"quantifiers": "semantic-entropy"}, {"early_stop": True}],
)
def test_what_is_served_is_what_was_certified(tmp_path, settings):
    beliefs = questions(400, n=16)
    prudent.calibrate(beliefs, risk=0.25, **LEXICAL, **settings).save(tmp_path / "p.json")
    policy = Policy.load(tmp_path / "p.json")
    held_out = [belief for belief in beliefs if not is_for_fitting(question_of(belief))]
    said = [a.answer for a in prudent.answer(held_out, policy=policy) if a.certified and a.answer]
    counted = policy.calibration
    assert (len(said), len(said) - said.count("gold")) == (counted.answered, counted.wrong)


def test_no_choice_depends_on_a_certifying_label(policy):
    kinder = [
        b if is_for_fitting(question_of(b)) else replace(b, references=["gold", "lead"])
        for b in questions(500, origin=ORIGIN)
    ]
    other = prudent.calibrate(kinder[::-1], risk=0.2, **LEXICAL).calibration
    assert other.calibrator.weights == pytest.approx(
        policy.calibration.calibrator.weights, abs=1e-3
    )


def test_it_draws_as_the_beliefs_were_drawn(policy):
    assert (policy.model, policy.sampling) == ("m", ORIGIN.sampling)


@pytest.mark.parametrize(
    ("settings", "origin", "cause"),
    [
        ({"threshold": 0.1}, {}, "threshold"),
        ({"n": 5}, {}, "n 10, not 5"),
        ({"rule": "majority"}, {}, "rule 'mbr'"),
        ({"template": "{prompt}"}, {}, "template"),
        ({"early_stop": True}, {}, "early_stop"),
        ({"extract": "regex:.+"}, {}, "extract"),
        ({"quantifier": "agreement"}, {}, "quantifier 'combined'"),
        ({}, {"revision": "r2"}, "revision 'r1', not 'r2'"),
        ({}, {"model": "other"}, "model 'm'"),
        ({}, {"sampling": ORIGIN.sampling.replace(temperature=0.5)}, "temperature"),
    ],
)
def test_other_settings_are_uncertified_and_say_why(policy, settings, origin, cause):
    [answer] = prudent.answer(fresh(**origin), policy=policy, **settings)
    assert not answer.certified
    assert re.match(f"uncertified: .*{cause}", answer.notes[-1])


def test_what_changes_no_answer_keeps_the_certificate(policy):
    reseeded = fresh(sampling=ORIGIN.sampling.replace(seed=9))
    assert prudent.answer(reseeded, policy=policy, hedge="none", scale="fut", seed=3)[0].certified


def test_samples_of_unknown_origin_and_separate_candidates_are_uncertified(policy):
    [belief] = fresh()
    for other in (replace(belief, origin=None), replace(belief, candidates=["gold"])):
        assert not prudent.answer(other, policy=policy).certified


def test_a_newer_scorer_leaves_a_policy_uncertified(policy, monkeypatch):
    name = next(iter(policy.calibration.calibrator.weights))
    monkeypatch.setitem(QUANTIFIERS._parts, name, replace(QUANTIFIERS[name], version=2))
    assert "version 1, not 2" in prudent.answer(fresh(), policy=policy)[0].notes[-1]


@pytest.mark.parametrize(
    "edit", [('"risk": 0.2', '"risk": 0.01'), ('"intercept": -', '"intercept": ')]
)
def test_an_edited_file_loads_uncertified(policy, tmp_path, edit):
    policy.save(path := tmp_path / "p.json")
    assert Policy.load(path) == policy
    path.write_text(path.read_text().replace(*edit))
    assert not prudent.answer(fresh(), policy=Policy.load(path))[0].certified


@pytest.mark.parametrize(
    "field", ["calibrator", "sources", "risk", "seen", "settings", "questions"]
)
def test_a_damaged_file_is_named(policy, tmp_path, field):
    stored = {"kind": "policy", "format_version": 1} | policy.to_dict()
    stored["calibration"][field] = [7]
    (tmp_path / "p.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"p\.json"):
        Policy.load(tmp_path / "p.json")


def test_it_abstains_on_an_undefined_score_and_on_a_cut_off_answer():
    def scored(belief):
        chance = belief.texts.count(belief.texts[0]) / 10
        return replace(belief, samples=[Sample(t, logprob=chance - 1) for t in belief.texts])

    policy = prudent.calibrate(
        [*map(scored, questions(400))], "monte-carlo-entropy", risk=0.3, **LEXICAL
    )
    sure, cut = ([Sample("gold", logprob=0, finish=end)] * 10 for end in ("stop", "length"))
    answers = prudent.answer([Belief("q", s) for s in (sure, ["gold"] * 10, cut)], policy=policy)
    assert [a.reason for a in answers] == [
        None,
        "the confidence is undefined",
        "the response was cut off",
    ]


def test_asking_back_is_uncertified(endpoint):
    endpoint.respond = lambda r: weighing(No=1) if "ambiguous" in r.prompt else saying(r, "gold")
    model = prudent.load_model("mock", base_url=endpoint.url)
    policy = prudent.calibrate(questions(300, origin=model.origin(Sampling())), risk=0.3, **LEXICAL)
    assert prudent.ask(model, "q", policy=policy).certified
    assert not prudent.ask(model, "q", policy=policy, clarify=input).certified


def test_a_policy_file_never_chooses_the_endpoint(cli, endpoint):
    endpoint.respond = lambda request: saying(request, "gold")
    origin = Origin("mock", Sampling(), endpoint=endpoint.url)
    write_questions("in.jsonl", questions(300, origin=origin))
    made = cli("calibrate", "in.jsonl", "--risk", 0.3, "--meaning", "lexical", "-o", "p.json")
    assert re.fullmatch(
        r"p.json answers \d+% of questions; with 90% confidence at most 30% "
        r"of those answers are wrong by the judge \w+, counting each question once.\n",
        made.out,
    )
    assert f"add --base-url {endpoint.url}" in cli("ask", "q", "--policy", "p.json").error
    assert not endpoint.requests
    assert (
        "Certified: the policy answers"
        in cli("ask", "q", "--policy", "p.json", "--base-url", endpoint.url).out
    )
    [scores, *_] = [
        row["scores"]
        for row in cli("quantify", "in.jsonl", "-q", "combined", "--policy", "p.json").rows
    ]
    assert scores == {
        "combined": cli("answer", "in.jsonl", "--policy", "p.json").rows[0]["confidence"]
    }


def test_labels_for_another_text_are_refused():
    beliefs = [replace(b, response="lead", correct=False) for b in questions(300)]
    with pytest.raises(InputError, match=r"for another text.*the label is for 'lead'"):
        prudent.calibrate(beliefs, risk=0.3, **LEXICAL)
    with pytest.raises(InputError, match="no 'response' to say which text"):
        prudent.calibrate([replace(b, response=None) for b in beliefs], risk=0.3, **LEXICAL)


def test_stored_labels_of_the_served_text_equal_a_judges():
    beliefs = questions(300)
    said = [answer.answer for answer in prudent.answer(beliefs, **LEXICAL)]
    due = prudent.calibrate(beliefs, risk=0.3, **LEXICAL).threshold
    own = [
        replace(b, response=t.upper(), correct=t == "gold", references=None)
        for b, t in zip(beliefs, said, strict=True)
    ]
    each = [replace(b, extra={"ok": [text == "gold" for text in b.texts]}) for b in beliefs]
    assert prudent.calibrate(own, risk=0.3, **LEXICAL).threshold == due
    assert prudent.calibrate(each, risk=0.3, label="ok", **LEXICAL).threshold == due


def test_copies_of_a_question_or_a_group_are_no_more_evidence():
    with pytest.raises(UnreachableError, match="at least 22 certifying"):
        prudent.calibrate(questions(20) * 50, risk=0.1, **LEXICAL)
    grouped = [replace(b, extra={"topic": i % 20}) for i, b in enumerate(questions(1000))]
    with pytest.raises(UnreachableError, match="at least 22 certifying"):
        prudent.calibrate(grouped, risk=0.1, group="topic", **LEXICAL)


def test_twenty_right_answers_certify_nothing():
    beliefs = [Belief(f"q{i}", ["x", "x"], references=["x"]) for i in range(20)]
    with pytest.raises(UnreachableError, match="at least 59"):
        prudent.calibrate(beliefs, risk=0.05, delta=0.05, **LEXICAL)


def test_the_risk_that_is_offered_can_be_certified(cli):
    write_questions("in.jsonl", questions(200))
    flags = ["calibrate", "in.jsonl", "--meaning", "lexical", "-o", "p.json", "--risk"]
    message = cli(*flags, 0.025).error
    assert not Path("p.json").exists()
    assert cli(*flags, re.search(r"--risk (\S+) can be certified", message)[1]).status == 0


def test_costs_set_the_threshold_and_certify_nothing():
    policy = prudent.calibrate(questions(300), cost_wrong=4, cost_silence=1, **LEXICAL)
    assert policy.threshold == 0.75
    [answer] = prudent.answer(questions(1), policy=policy)
    assert (answer.certified, answer.confidence_kind) == (False, "calibrated")
    assert "no error rate is certified" in str(policy.calibration)


@pytest.mark.parametrize(
    ("beliefs", "settings", "cause"),
    [
        (
            [Belief(f"q{i}", ["x", "x"], references=["x"]) for i in range(99)],
            {},
            "are right, so nothing",
        ),
        (questions(15), {"risk": 0.5}, "a fit needs 10"),
        (questions(99) + questions(1, n=5), {}, "belief 100: the row has 5 samples"),
        (questions(99) + fresh(), {}, "one way of drawing"),
        ([], {"risk": 20}, "such as 0.1 for 10%"),
        ([], {"delta": 0}, "delta must be a share"),
        ([], {"risk": None}, "give a target"),
        ([], {"cost_wrong": 1}, "give a target"),
        ([], {"risk": None, "cost_wrong": 1, "cost_silence": 1}, "always answer"),
    ],
)
def test_bad_input(beliefs, settings, cause):
    with pytest.raises(InputError, match=cause):
        prudent.calibrate(beliefs, **{"risk": 0.2} | settings, **LEXICAL)


def test_a_plan_with_and_without_data(cli):
    assert "at least 59" in cli("calibrate", "--plan", "--risk", 0.05, "--delta", 0.05).out
    write_questions("in.jsonl", questions(300))
    planned = cli("calibrate", "in.jsonl", "--plan", "--risk", 0.25, "--meaning", "lexical").out
    assert int(re.search(r"is about (\d+)%", planned)[1]) > 90
    assert int(re.search(r"takes about (\d+) in all", planned)[1]) < 300
