"""The verdict of `check`: which signals it takes, what they cost, and when it stops."""

import asyncio
import json
import math
import random
from itertools import cycle

import pytest
import sacrebleu

import prudent
from prudent import InputError, Sample, Signal
from prudent.guarantees.calibrator import Calibrator
from prudent.policy.settling import WEIGHTS, Evidence, Scales, path_of
from tests.support.bots import is_review
from tests.support.endpoint import choice, completion, failure
from tests.support.judge import saying

WORDS = {"meaning": "overlap"}
DOCUMENTS = ["Express delivery costs €12.", "Unused items can be returned within 30 days."]
ASKED = "What does express delivery cost?"
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
JSON = {"type": "json_schema", "json_schema": {"name": "count", "schema": SCHEMA}}


class Model:
    """Gives one review, and its answers in turn."""

    def __init__(self, *answers, review="True"):
        self.answers, self.review, self.asked = cycle(answers), review, []

    def __call__(self, messages, temperature=1):
        self.asked.append(text := messages[-1]["content"])
        return self.review if is_review(text) or "Claim 1" in text else next(self.answers)


def names(answer):
    return [signal.name for signal in answer.signals]


def test_with_no_signal_there_is_no_confidence():
    answer = prudent.check(None, "Where?", "Oslo", n=0)
    assert (answer.confidence, answer.signals, answer.abstained) == (None, (), False)
    assert answer.why_low.startswith("There is no signal")
    assert prudent.check(messages="Where?", completion="Oslo", threshold=0.1).abstained
    with pytest.raises(InputError, match="None as the client"):
        prudent.check("Where?", "Oslo")


def test_the_replys_own_probabilities_are_a_free_signal():
    def checked(*chances):
        reply = Sample("Oslo", token_logprobs=[*map(math.log, chances)])
        return prudent.check(None, "Where?", reply, n=0)

    sure, unsure = checked(0.99, 0.99), checked(0.1, 0.4)
    assert unsure.signals == (Signal("logprobs", pytest.approx(0.2)),)
    assert unsure.confidence < 0.5 < sure.confidence
    assert (sure.why_low, "20%" in unsure.why_low) == (None, True)


@pytest.mark.parametrize("reply", ['{"n": "three"}', "Three."])
def test_a_reply_that_fails_its_schema_costs_no_request(reply):
    answer = prudent.check(model := Model("{}"), "How many?", reply, response_format=JSON, **WORDS)
    assert (answer.confidence, answer.abstained, model.asked) == (0, True, [])
    assert answer.signals == (Signal("schema", 0),)


def test_passing_a_schema_gives_no_confidence():
    answer = prudent.check(None, "How many?", '{"n": 3}', response_format=JSON, **WORDS)
    assert (answer.confidence, answer.signals) == (None, (Signal("schema", 1),))


@pytest.mark.parametrize(("price", "passes"), [(12, True), (15, False)])
def test_documents_that_settle_it_cost_no_request(price, passes):
    reply, model = f"Express delivery costs €{price}.", Model("No idea.")
    answer = prudent.check(model, ASKED, reply, context=DOCUMENTS, threshold=0.7, **WORDS)
    assert (answer.abstained, names(answer), model.asked) == (not passes, ["context"], [])
    assert answer.confidence == pytest.approx(min(answer.grounding.groundedness, 0.99))
    assert passes or ("€15" in answer.why_low and "€12" in answer.why_low)


@pytest.mark.parametrize(
    ("review", "passes"),
    [
        ('1. Document 2 says "can be returned within 30 days", so supported', True),
        ("1. No document says this, so unsupported", False),
        ('1. Document 2 says "refunds are unlimited", so supported', False),
        ("Happy to help!", False),
    ],
)
def test_a_claim_in_doubt_gets_one_review_and_no_sample(review, passes):
    reply = "Express delivery costs €12. Unopened goods may be sent back."
    model = Model("No idea.", review=review)
    answer = prudent.check(model, ASKED, reply, context=DOCUMENTS, threshold=0.7, **WORDS)
    assert (answer.abstained, names(answer)) == (not passes, ["context", "review"])
    assert [signal.requests for signal in answer.signals] == [0, 1]
    [claims] = [asked.rpartition("Claim 1")[2] for asked in model.asked]
    assert "Unopened" in claims
    assert "Claim 2" not in claims


def test_a_greeting_beside_documents_is_not_doubted():
    answer = prudent.check(Model("Bye!"), "Thanks!", "You're welcome!", context=DOCUMENTS)
    assert (answer.confidence > 0.8, answer.usage.requests) == (True, 0)


def chat(system, question=ASKED):
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


def test_documents_in_the_system_prompt_support_and_contradict():
    asked = chat("You work for a shop.\n" + "\n".join(DOCUMENTS))
    right = prudent.check(Model("No."), asked, "Express delivery costs €12.", **WORDS)
    assert (right.confidence > 0.8, right.usage.requests) == (True, 0)
    wrong = prudent.check(None, asked, "Express delivery costs €15.", **WORDS)
    assert (wrong.confidence < 0.2, "€12" in wrong.why_low) == (True, True)


@pytest.mark.parametrize(
    ("system", "reply"),
    [
        ("Be brief and polite.", "The capital of Norway is Oslo."),
        ("Answer questions about the capital of Norway.", "The capital of Norway is Oslo."),
        ("Reply with Oslo or Bergen.", "Oslo"),
    ],
)
def test_mere_instructions_neither_support_nor_doubt(system, reply):
    def checked(asked):
        return prudent.check(Model(reply), asked, reply, **WORDS)

    answer = checked(chat(system, "Which city is it?"))
    assert names(answer) == ["review", "samples"]
    assert answer.confidence == checked("Which city is it?").confidence


def test_clear_cases_take_few_requests_and_each_signal_has_its_cost():
    agreed = prudent.check(model := Model("Oslo"), "Where?", "Oslo", **WORDS)
    denied = prudent.check(Model("Rome", "Bonn", review="False"), "Where?", "Oslo", **WORDS)
    assert denied.confidence < 0.3 < 0.8 < agreed.confidence
    assert denied.usage.requests <= agreed.usage.requests == len(model.asked) <= 3
    assert [(s.name, s.requests) for s in agreed.signals] == [
        ("review", 1),
        ("samples", agreed.samples_used),
    ]
    assert sum(signal.tokens for signal in agreed.signals) == agreed.usage.total_tokens
    assert "Rome" not in denied.why_low


@pytest.mark.parametrize("n", [0, 1, 4])
def test_n_is_the_most_samples(n):
    model = Model("Oslo", "Rome")
    answer = prudent.check(model, "Where?", "Oslo", n=n, min_gain=0, **WORDS)
    assert (answer.samples_used, len(model.asked)) == (n, 1 + n)
    assert asyncio.run(prudent.aio.check(model, "Where?", "Oslo", n=0)).samples_used == 0


def test_the_confidence_is_the_documented_sum():
    model = Model("Oslo", "Oslo", "Rome")
    answer = prudent.check(model, "Where?", "Oslo", n=3, min_gain=0, meaning="lexical")
    odds = WEIGHTS["review for"] * math.log(9)
    odds += WEIGHTS["samples for"] * math.asinh(2) - WEIGHTS["samples against"] * math.asinh(1)
    assert answer.confidence == pytest.approx(1 / (1 + math.exp(-odds)))


def test_a_near_spelling_counts_for_a_seventh_of_its_chrf_and_another_value_for_nothing():
    def backing(reply, sample):
        how = {"n": 1, "signals": ["samples"], **WORDS}
        return prudent.check(Model(sample), "Who or what?", reply, **how).signals[0].value

    chrf = sacrebleu.sentence_chrf("jon smith", ["john smyth"]).score / 100
    assert backing("Jon Smith", "John Smyth") == pytest.approx(chrf / 7, abs=1e-6)
    assert backing("The parcel weighs 12 kg.", "The parcel weighs 15 kg.") == 0


def test_a_reply_that_is_fuller_than_its_samples_is_backed_by_them():
    model = Model("The museum opens at 9 am.", "It opens at 9 am.", "At 9 am.")
    reply = "Good question! The museum opens at 9 am, and the café on the roof is worth a visit."
    assert prudent.check(model, "When does the museum open?", reply, **WORDS).confidence > 0.8


def test_a_review_is_one_request_and_reads_the_verdicts_probability(endpoint):
    model = prudent.load_model("mock", base_url=endpoint.url, retries=0)
    endpoint.script(completion(choice("False", [("False", math.log(0.75))])))
    answer = prudent.check(model, "Where?", "Oslo", n=0)
    assert answer.signals == (Signal("review", pytest.approx(0.25), 1, 7),)
    assert len(endpoint.requests) == 1


def test_a_review_that_fails_is_reported_and_the_samples_go_on(endpoint):
    endpoint.respond = lambda r: failure(500, "down") if is_review(r.prompt) else saying(r, "Oslo")
    model = prudent.load_model("mock", base_url=endpoint.url, retries=0)
    answer = prudent.check(model, "Where?", "Oslo", **WORDS)
    assert [signal.value for signal in answer.signals] == [None, 1]
    assert "the review failed" in answer.notes[0]


def test_one_repeat_by_a_function_that_may_be_greedy_proves_nothing():
    answer = prudent.check(lambda messages: "Oslo", "Where?", "Oslo", **WORDS)
    assert (answer.confidence, "temperature" in answer.why_low) == (None, True)


def test_a_server_that_never_varies_is_found_out_one_sample_at_a_time():
    model = prudent.load_model(Model("Oslo"))
    found = [
        prudent.check(model, f"Where is {n}?", "Oslo", n=1, signals=["samples"]) for n in range(21)
    ]
    assert (found[0].confidence > 0.5, found[-1].confidence) == (True, None)


def test_a_level_is_the_highest_threshold_at_which_the_stopped_verdict_accepts():
    luck = random.Random(0)
    for _ in range(60):
        weights = Calibrator({name: 2 * luck.random() for name in WEIGHTS}, luck.gauss(0, 1))
        scales = Scales(weights, luck.choice([0, 0.002, 0.02]))
        first = Evidence(luck.choice([None, luck.random()]), may_review=luck.random() < 0.5, most=6)
        review, share = luck.choice([None, luck.random()]), luck.random()
        path = [
            *path_of(
                first,
                lambda r=review: r,
                lambda e, p=share: (e.agreeing or 0) + (luck.random() < p),
            )
        ]
        level = scales.level(path)
        for threshold in (level - 1e-9, level + 1e-9, *(step / 10 for step in range(11))):
            last = next(known for known in path if scales.is_settled(known, threshold))
            assert (scales.confidence(last) >= threshold) == (level >= threshold)


def test_the_command_checks_a_file_and_resumes(cli, endpoint, tmp_path):
    endpoint.respond = lambda r: saying(r, "True" if is_review(r.prompt) else "Oslo")
    rows = [
        {"question": ASKED, "said": "Express delivery costs €15.", "context": DOCUMENTS},
        {"question": "Where?", "said": "Oslo"},
    ]
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [
        "check",
        "log.jsonl",
        "--response",
        "said",
        "--meaning",
        "overlap",
        "-o",
        "out.jsonl",
    ]
    cli(*command, *endpoint.flags)
    sent, written = len(endpoint.requests), (tmp_path / "out.jsonl").read_text()
    first, second = map(json.loads, written.splitlines())
    model = prudent.load_model("mock", base_url=endpoint.url)
    alone = prudent.check(model, "Where?", "Oslo", **WORDS).to_dict()
    assert {name: second[name] for name in alone} == alone
    assert (first["confidence"] < 0.2, "usage" in first) == (True, False)
    del endpoint.requests[sent:]
    cli(*command, *endpoint.flags)
    assert (len(endpoint.requests), (tmp_path / "out.jsonl").read_text()) == (sent, written)
    assert cli(*command, *endpoint.flags, "-n", 0).status == 2
    assert "name its field with --response" in cli("check", "log.jsonl").err
