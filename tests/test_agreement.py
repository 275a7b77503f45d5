"""The same rows give equal results through a function, a command and a route."""

import random
from dataclasses import replace

import pytest

import prudent
from prudent import Belief, Policy
from tests.support.endpoint import choice, completion
from tests.support.questions import questions, write_questions

N = 32
QUANTIFIERS = ["agreement", "consensus", "semantic-entropy", "non-contradiction"]
CASES = {
    "plain": ({}, []),
    "n": ({"n": 7}, ["-n", 7]),
    "early stopping": ({"early_stop": True}, ["--early-stop"]),
    "extract": ({"extract": "number"}, ["--extract", "number"]),
    "all three": (
        {"n": 20, "early_stop": True, "vote_threshold": 0.5, "extract": "number"},
        ["-n", 20, "--early-stop", "--vote-threshold", 0.5, "--extract", "number"],
    ),
}


def worked(seed):
    """Wordings that agree most are not the numbers that do, and the vote shifts as it goes."""
    draw = random.Random(seed)
    frames = ["It comes to {}.", "{} in all", "Adding them all up, I get {}", "The answer is {}"]
    numbers = [draw.choice([4, 4, 9] if place < 9 else [4, 9, 9, 12]) for place in range(N)]
    return [draw.choice(frames[2:3] if n == 4 else frames).format(n) for n in numbers]


ROWS = [Belief("Row 0?", ["1"] * 12 + ["2"] * 20, id=0)]
ROWS += [Belief(f"Row {seed}?", worked(seed), id=seed) for seed in range(1, 6)]


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    settings, flags = CASES[request.param]
    write_questions(tmp_path / "rows.jsonl", ROWS)
    return {"meaning": "lexical", **settings}, ["--meaning", "lexical", *flags]


def replay(endpoint, beliefs):
    """The endpoint gives each prompt's samples in their order, starting over when called."""
    left = {belief.question: list(belief.texts) for belief in beliefs}

    def respond(request):
        texts = left[request.prompt.partition("\n")[0]]
        return completion(*(choice(texts.pop(0)) for _ in range(request.body.get("n", 1))))

    endpoint.respond = respond


def quantified(served, belief, names):
    body = {"prompt": belief.prompt, "samples": belief.texts, "quantifiers": names}
    return served.call("/v1/quantify", body).json()["scores"]


def test_quantify(case, cli, serve, endpoint):
    settings, flags = case
    by_function = [{q: prudent.quantify(b, q, **settings) for q in QUANTIFIERS} for b in ROWS]
    asked = [f"--quantifier={name}" for name in QUANTIFIERS]
    by_command = [row["scores"] for row in cli("quantify", "rows.jsonl", *asked, *flags).rows]
    served = serve(*endpoint.flags, *flags)
    assert by_function == by_command == [quantified(served, b, QUANTIFIERS) for b in ROWS]
    stops_in_the_ones = "n" in settings or "early_stop" in settings
    assert by_function[0]["agreement"] == (1 if stops_in_the_ones else 20 / 32)


def test_answer(case, cli, serve, endpoint):
    settings, flags = case
    by_function = [answer.to_dict() for answer in prudent.answer(ROWS, **settings)]
    by_command = cli("answer", "rows.jsonl", *flags).rows
    assert by_command == [{"id": place, **row} for place, row in enumerate(by_function)]
    replay(endpoint, ROWS)
    served = serve(*endpoint.flags, "-n", N, "--hedge", "natural", *flags)
    for belief, row in zip(ROWS, by_function, strict=True):
        assert {
            "prompt": belief.prompt,
            **served.chat(belief.prompt).prudent,
        }.items() >= row.items()


@pytest.mark.parametrize("settings", [{}, {"n": 7}, {"extract": "number"}], ids=str)
@pytest.mark.parametrize("rule", ["mbr", "majority"])
def test_decide(settings, rule, cli, serve, endpoint):
    fields = ("text", "index", "score", "signature")
    flags = [x for k, v in settings.items() for x in ("-n" if k == "n" else f"--{k}", v)]
    served = serve(*endpoint.flags, "--meaning", "lexical")
    by_command = cli("decide", write_questions("rows.jsonl", ROWS), "--rule", rule, *flags).rows
    by_function = prudent.decide(ROWS, rule, **settings)
    for belief, row, decision in zip(ROWS, by_command, by_function, strict=True):
        body = {"prompt": belief.prompt, "samples": belief.texts, "rule": rule, **settings}
        by_route = served.call("/v1/decide", body).json()
        for name in fields:
            assert getattr(decision, name) == row[name] == by_route[name]
    assert by_function[0].text == ("1" if "n" in settings else "2")


def test_a_calibrated_policy(cli, serve, endpoint):
    known = questions(300, n=N)
    replay(endpoint, known)
    model = prudent.load_model("mock", base_url=endpoint.url)
    drawn = prudent.sample(model, [replace(belief, samples=()) for belief in known], n=16)
    prudent.calibrate(drawn, risk=0.3, meaning="lexical", early_stop=True).save("policy.json")
    policy = Policy.load("policy.json")
    fresh = [replace(b, origin=drawn[0].origin) for b in questions(12, seed=1, n=N)]
    flags = [write_questions("rows.jsonl", fresh), "--policy", "policy.json"]
    served = serve(*endpoint.flags, "--policy", "policy.json")

    answers = prudent.answer(fresh, policy=policy)
    assert all(answer.certified for answer in answers)
    assert {answer.abstained for answer in answers} == {True, False}
    assert min(answer.samples_used for answer in answers) < 16
    replay(endpoint, fresh)
    commanded = zip(
        cli("answer", *flags).rows, cli("quantify", *flags, "-q", "combined").rows, strict=True
    )
    for belief, answer, (answered, scored) in zip(fresh, answers, commanded, strict=True):
        assert answered == {"id": belief.id, **answer.to_dict()}
        chatted = {"prompt": belief.prompt, **served.chat(belief.prompt).prudent}
        assert chatted.items() >= answer.to_dict().items()
        chance = {"combined": answer.confidence}
        assert scored["scores"] == quantified(served, belief, ["combined"]) == chance
        assert prudent.quantify(belief, "combined", policy=policy) == answer.confidence
