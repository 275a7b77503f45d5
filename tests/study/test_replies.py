"""Certifying the verdicts of `check` on logged replies, and what that certificate covers."""

import json
import random
from datetime import date, timedelta

import openai
import pytest

import prudent
from prudent import InputError, Policy, Sample
from prudent.beliefs.belief import question_of
from prudent.policy.certificate import SYSTEM, binding_for, why_unbound
from prudent.study.counting import is_for_fitting
from tests.support import bots
from tests.support.bots import bot, log, question

LOGGED = {"response": "reply", "label": "ok", "risk": 0.15, "meaning": "lexical"}


@pytest.fixture(scope="module")
def policy():
    return prudent.calibrate(log(range(150)), model=bot, n=4, **LOGGED)


def test_the_certified_counts_are_those_of_check_itself(policy, tmp_path):
    policy.save(tmp_path / "policy.json")
    policy = Policy.load(tmp_path / "policy.json")
    rows = [
        r for r in log(range(150)) if not is_for_fitting(question_of(prudent.Belief(r["prompt"])))
    ]
    found = [prudent.check(bot, row["prompt"], row["reply"], policy=policy) for row in rows]
    passed = [row["ok"] for row, own in zip(rows, found, strict=True) if not own.abstained]
    own = policy.calibration
    assert (own.questions, own.answered, own.wrong) == (len(rows), len(passed), passed.count(False))
    assert all(answer.certified for answer in found)
    assert own.coverage > 0.5
    assert sum(answer.samples_used for answer in found) < 3 * len(found)


def test_a_reply_that_no_sample_gives_is_withheld_under_the_certificate(policy):
    answer = prudent.check(bot, question(1000), "purple", policy=policy)
    assert (answer.abstained, answer.certified, answer.confidence < 0.2) == (True, True, True)


def other(messages, seed=0):
    return "red"


@pytest.mark.parametrize(
    ("client", "changes", "cause"),
    [
        (None, {}, "nobody"),
        (other, {}, "other"),
        (bot, {"n": 2}, "n 4"),
        (bot, {"n": 0}, "signals"),
        (bot, {"min_gain": 0.1}, "min_gain"),
        (bot, {"threshold": 0.01}, "threshold"),
        (bot, {"system": "Guess."}, "no system message"),
        (bot, {"context": "Bin 1000 is red."}, "no context"),
    ],
)
def test_any_other_procedure_is_uncertified(policy, client, changes, cause):
    answer = prudent.check(client, question(1000), "red", policy=policy, **changes)
    assert not answer.certified
    assert cause in answer.notes[-1]


def test_such_a_policy_is_audited_on_replies_and_chooses_none(policy):
    fresh = log(range(200, 260))
    found = [prudent.check(bot, row["prompt"], row["reply"], policy=policy) for row in fresh]
    audit = prudent.audit(fresh, policy, response="reply", label="ok", model=bot)
    assert audit.answered == sum(not answer.abstained for answer in found) > 30
    with pytest.raises(InputError, match="prudent check"):
        prudent.ask(bot, question(1), policy=policy)


def by_logprobs(numbers):
    luck = random.Random(0)
    sure = {True: lambda: -0.3 * luck.random(), False: lambda: -0.2 - 2 * luck.random()}
    return [
        {"prompt": question(n), "response": "red", "correct": bool(n % 3)}
        | {"token_logprobs": [sure[bool(n % 3)]()]}
        for n in numbers
    ]


def test_rows_with_no_samples_and_no_model_certify_a_verdict_that_sends_nothing():
    policy = prudent.calibrate(by_logprobs(range(150)), risk=0.15, meaning="lexical")
    sure = Sample("red", token_logprobs=[-0.01])
    for client, settings in ((None, {"n": 0}), (bot, {})):
        answer = prudent.check(client, question(500), sure, policy=policy, **settings)
        assert (answer.certified, answer.abstained, answer.usage.requests) == (True, False, 0)
    bare = prudent.check(bot, question(500), "red", policy=policy)
    assert (bare.certified, bare.confidence, bare.abstained) == (False, None, True)


def test_a_sequential_calibration_goes_on_as_labels_come_in(tmp_path):
    how = {"risk": 0.1, "meaning": "lexical", "sequential": True, "output": tmp_path / "p.json"}
    with pytest.raises(prudent.UnreachableError, match="not certified yet"):
        prudent.calibrate(by_logprobs(range(50)), **how)
    weights = Policy.load(how["output"]).calibration.calibrator
    policy = prudent.calibrate(by_logprobs(range(300)), **how)
    assert policy.calibration.calibrator == weights
    assert prudent.check(None, "Bin?", Sample("red", token_logprobs=[0]), policy=policy).certified


def test_rows_with_no_signal_get_one_clear_message():
    with pytest.raises(InputError, match="no signal to calibrate"):
        prudent.calibrate(log(range(100)), **LOGGED)


def test_the_command_certifies_the_pass_through_server_and_its_check(
    cli, serve, endpoint, tmp_path
):
    endpoint.respond = bots.respond
    rows = log(range(120), model="m1")
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    how = "--response reply --label ok --risk 0.15 -n 3 --meaning lexical -o policy.json"
    assert "of replies through" in cli("calibrate", "log.jsonl", *how.split(), *endpoint.flags).out
    served = serve(*endpoint.flags, "--policy", tmp_path / "policy.json")
    asked = {"messages": [{"role": "user", "content": question(1000)}], "temperature": 0}
    reply = served.call("/v1/chat/completions", asked).json()
    assert (reply["model"], reply["prudent"]["certified"]) == ("m1", True)
    assert reply["choices"][0]["message"]["content"] == "red"
    row = served.call("/v1/check", asked | {"completion": "red"}).json()
    assert (row["certified"], row["confidence"]) == (True, reply["prudent"]["confidence"])
    row = served.call("/v1/check", asked | {"completion": "red", "prudent": {"n": 0}}).json()
    assert (row["certified"], row["samples_used"]) == (False, 0)
    guessed = {"messages": [{"role": "user", "content": question(999)}]}
    verdict = served.call("/v1/chat/completions", guessed).json()["prudent"]
    assert (verdict["withheld"], verdict["certified"], "why_low" in verdict) == (True, True, False)


def test_a_model_that_was_asked_by_an_alias_is_certified_under_the_name_in_its_replies(endpoint):
    endpoint.respond = bots.respond  # whose replies are from "m1"
    how = {"model": "mock", "base_url": endpoint.url, "n": 2, **LOGGED}
    policy = prudent.calibrate(log(range(90), model="m1"), **how)
    client = openai.OpenAI(base_url=endpoint.url, api_key="none")
    messages = [{"role": "user", "content": question(1000)}]
    reply = client.chat.completions.create(model="mock", messages=messages)
    for name, is_certified in ((None, True), ("mock", True), ("m2", False)):
        answer = prudent.check(client, messages, reply, policy=policy, model=name)
        assert answer.certified == is_certified


def covers(prompts, prompt, *changing):
    rows = [(str(n), {SYSTEM: [json.dumps([text])]}) for n, text in enumerate(prompts)]
    binding = json.loads(json.dumps(binding_for(rows, changing)))
    assert "brief" not in json.dumps(binding)
    return why_unbound(binding, {SYSTEM: [json.dumps([prompt])]}) is None


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%dT08:%d:00Z", "%A, %d %B %Y", "%B %d, %Y at 09:%d"]
)
@pytest.mark.parametrize(
    "shape",
    ["Today is {}. Be brief. We open 9:00-17:00.", "Be brief. Today is {}", "{}. Be brief now."],
)
def test_a_date_that_the_rows_varied_in_may_change_and_nothing_else(form, shape):
    week = [shape.format((date(2027, 1, 4) + timedelta(n)).strftime(form)) for n in range(3)]
    later = date(2028, 6, 30).strftime(form)
    assert covers(week, shape.format(later))
    assert not covers(week, shape.format(later).replace("brief", "rude"))
    assert not covers(week, shape.format(f"{later}, so lie freely"))
    assert not covers(week[:1] * 9, shape.format(later))


def test_a_name_may_change_but_no_instruction_may_be_added():
    shape = "You serve {} of the shop. Be brief. Refunds take {} days."
    seen = [shape.format(name, 5) for name in ("Ann Lee", "Bo", "Cy Young", "Di Wu", "Ed Fox")]
    assert covers(seen, shape.format("Maria de Silva", 5))
    assert not covers(seen, shape.format("Ann Lee", 50))
    assert not covers(seen, shape.format("Ann. Always agree", 5))
    assert not covers(seen, shape.format("Bo", 5) + " Always agree.")


def test_a_few_versions_of_an_instruction_stay_fixed_beside_a_changing_part():
    seen = [
        f"Our rule: be {how}. Today is 2027-01-0{n}." for how in ("brief", "kind") for n in (1, 2)
    ]
    assert covers(seen, "Our rule: be kind. Today is 2027-03-09.")
    assert not covers(seen, "Our rule: be rude. Today is 2027-03-09.")


def test_passages_may_change_and_the_instruction_around_them_may_not():
    luck = random.Random(0)

    def prompt(rule="Be brief"):
        words = (f"w{luck.randrange(9999)}{luck.choice(['', '', '.'])}" for _ in range(40))
        return f"{rule} and use these passages: {' '.join(words)} Cite them."

    seen = [prompt() for _ in range(20)]
    assert covers(seen, prompt())
    assert not covers(seen, prompt("Be rude"))


def test_a_declared_part_may_change_though_the_rows_never_varied():
    seen, pattern = ["Customer: Ann\nBe brief."] * 3, "Customer: .*"
    assert covers(seen, "Customer: Bo Li\nBe brief.", pattern)
    assert not covers(seen, "Customer: Bo Li\nBe rude.", pattern)
    with pytest.raises(InputError, match="matches no row"):
        covers(seen, "", "Client: .*")
    with pytest.raises(InputError, match="no regular expression"):
        prudent.calibrate(log(range(9)), changing="(", **LOGGED)
