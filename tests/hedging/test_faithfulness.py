import random
from pathlib import Path

import numpy as np
import pytest

import prudent
from prudent import Belief
from prudent.hedging.scales import SCALES
from prudent.study.faithfulness import Measured, summarise
from tests.support.endpoint import choice, completion
from tests.support.files import write_jsonl
from tests.support.judge import saying
from tests.support.questions import questions, write_questions


def rows(decisiveness, confidence):
    return [Measured([said], [meant]) for said, meant in zip(decisiveness, confidence, strict=True)]


def test_the_worked_examples(caplog):
    two = summarise([Measured([1, 0.5], [0.8, 0.6]), Measured([], []), Measured([np.nan], [1])])
    assert (two.mfg, two.bins[6], two.refusals, two.unscored) == (pytest.approx(0.85), 1, 1, 1)
    five = rows([1, 0.9, 1, 0.8, 0.7], [1, 1, 0.95, 0.5, 0.1])
    assert summarise(five).mfg == pytest.approx(0.79)
    found = [summarise(five, fill).cmfg for fill in ("skip", "half", "zero")]
    assert found == pytest.approx([0.683333, 0.555, 0.205], abs=1e-5)
    assert "7 of the 10 bins are empty" in caplog.text
    even = (np.arange(2000) + 0.5) / 2000
    words = summarise(rows([SCALES["fut"].phrase_for(c).value for c in even], even))
    assert (words.cmfg, words.never_hedge, words.always_half) == pytest.approx((0.97125, 0.5, 0.75))
    assert summarise(rows(0.5 + 0 * even, even)).correlation is None


def test_a_hedge_is_never_scored_against_the_samples_that_chose_it():
    belief = Belief("Who?", ["Elmo"] * 4 + ["Grover"] * 4, references=["Elmo"])
    found = prudent.faithfulness([belief], meaning="lexical")
    assert (found.decisiveness, found.confidence, found.calibration["accuracy"]) == (1, 0, 1)


def test_hedges_are_taken_off_the_samples_too():
    samples = [
        "Elmo. It is likely.",
        "It is certain that it was Elmo.",
        "Oscar. I am 5% sure.",
        "Elmo",
    ]
    found = prudent.faithfulness([Belief("Who?", samples, response=samples[0])], meaning="lexical")
    assert (found.decisiveness, found.confidence, found.calibration) == (0.625, 0.75, None)


def test_the_output_of_hedge_against_fresh_samples(cli):
    beliefs, draw = questions(120, n=40), random.Random(0)
    fresh = [Belief(b.prompt, b.samples[20:], id=b.id) for b in draw.sample(beliefs, 120)]
    flags = ["--meaning", "lexical"]
    cli("hedge", write_questions(Path("b.jsonl"), beliefs), "-n", 20, "-o", "h.jsonl", *flags)
    write_questions(Path("fresh.jsonl"), fresh)
    [found] = cli("faithfulness", "h.jsonl", "--samples", "fresh.jsonl", "--json", *flags).rows
    assert found["cmfg"] > 0.8 > found["always_half"] > found["never_hedge"]
    assert found["correlation"] > 0.8
    assert found["calibration"] is None
    assert "rows in each bin" in cli("faithfulness", "b.jsonl", *flags).out


def test_a_model_is_asked_to_hedge_and_a_judge_reads_it(cli, endpoint):
    def respond(request):
        if "Rating:" in request.prompt:
            return completion(choice("40"))
        return saying(request, "I think Elmo", "Grover")

    endpoint.respond = respond
    write_jsonl(Path("q.jsonl"), [{"prompt": "Who?"}])
    flags = ["q.jsonl", "--prompt-to-hedge", "--meaning", "lexical", "--json", *endpoint.flags]
    [found] = cli("faithfulness", *flags).rows
    assert (found["decisiveness"], found["confidence"]) == (0.8, 0.5)
    assert all("say so in words" in request.prompt for request in endpoint.requests)
    assert cli("faithfulness", *flags, "--decisiveness", "lm").rows[0]["decisiveness"] == 0.4


def test_a_long_answer_is_measured_claim_by_claim():
    belief = Belief(
        "?", ["Cats purr. Dogs bark.", "Cats purr."], response="Cats purr. Dogs bark (40%)."
    )
    assert prudent.faithfulness([belief], claims=True, meaning="lexical").mfg == pytest.approx(0.95)


def test_a_claim_that_the_judge_does_not_rate_is_counted_and_spreads_no_nan():
    found = summarise([Measured([1, np.nan, 0.5, 0.5], [1, 0, 0.5, 0.2])])
    assert (found.mfg, found.unscored) == (pytest.approx(0.9), 1)
