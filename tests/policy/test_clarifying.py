import io

import numpy as np
import pytest
from scipy.stats import binom

import prudent
from prudent import Belief
from prudent.policy.clarify import TOO_WEAK, ambiguity_of, vagueness
from prudent.readers.llm import LmJudge
from prudent.study.calibrate import ask_back_threshold
from tests.support.judge import saying, weighing

TWO_BANKS = {"River edge where?": "Downstream", "Money house address?": "High Street"}
ONE_BANK = {"Where is the bank?": "High Street"}


def script(endpoint, readings, asked_back="Which bank?\nQuestion: more"):
    def respond(request):
        if request.prompt.endswith("ambiguous?"):
            return weighing(Yes=0.8, No=0.2)
        if request.prompt.endswith("the question only."):
            return saying(request, *readings)
        if request.prompt.endswith("a few words."):
            return saying(
                request, next(a for q, a in readings.items() if q.strip("?") in request.prompt)
            )
        if request.prompt.endswith("Ask back:"):
            return saying(request, asked_back)
        return saying(request, "By the river" if "the muddy one" in request.prompt else "In town")

    endpoint.respond = respond
    return prudent.load_model("mock", base_url=endpoint.url)


def test_the_answer_comes_from_the_whole_exchange(cli, endpoint, monkeypatch):
    script(endpoint, TWO_BANKS)
    monkeypatch.setattr("sys.stdin", io.StringIO("the muddy one\n"))
    flags = ["--clarify", "--meaning", "lexical", "--json", *endpoint.flags]
    result = cli("ask", "Where is the bank?", *flags)
    [row] = result.rows
    assert "Which bank?\n" in result.err
    assert row["answer"] == "By the river"
    assert row["clarification"] == {
        # Half of the pairs of readings share no word, and nor do their answers.
        "ambiguity": pytest.approx((vagueness("Where is the bank?") + 0.5 + 0.5) / 3),
        "question": "Which bank?",
        "reply": "the muddy one",
    }
    assert endpoint.requests[-1].prompt.startswith('Where is the bank?\n(Asked "Which bank?"')


def test_a_question_with_one_reading_is_answered_at_once(endpoint):
    model = script(endpoint, ONE_BANK)
    found = prudent.ask(model, "Where is the bank?", clarify=pytest.fail, meaning="lexical")
    assert (found.answer, found.clarification.question, found.notes) == ("In town", None, ())


def test_readings_with_one_answer_count_for_less(endpoint):
    judge = LmJudge(script(endpoint, dict.fromkeys(TWO_BANKS, "High Street")))
    found = ambiguity_of(Belief("Where is the bank?"), judge)
    assert (found.readings, found.answers) == (0.5, 0)


@pytest.mark.parametrize(
    ("belief", "dangles"),
    [
        (Belief("When was he born?"), True),
        (Belief("Wann wurde er geboren?"), True),
        (Belief("When was he born?", context="Mozart was born in 1756."), False),
        (Belief("When did Mozart write his requiem?"), False),
        (Belief("In her novels, what does Austen mock?"), False),
        (Belief("What time is it?"), False),
    ],
)
def test_a_person_whom_nothing_names_settles_it(endpoint, belief, dangles):
    assert (ambiguity_of(belief, LmJudge(script(endpoint, ONE_BANK))).score == 1) == dangles


def test_a_model_that_cannot_restate_is_called_too_weak(endpoint):
    model = script(endpoint, {"Banks are nice": "Yes"})
    found = prudent.ask(model, "Where is the bank?", clarify=pytest.fail, meaning="lexical")
    assert found.notes == (TOO_WEAK,)


def test_with_no_reply_it_says_that_the_question_stood(endpoint):
    model = script(endpoint, TWO_BANKS, asked_back="Where?")
    found = prudent.ask(model, "Where?", clarify=lambda _: "", meaning="lexical")
    assert found.clarification.question == "What do you mean?"
    assert "answered as it stands" in found.notes[0]


def test_earlier_turns_of_a_chat_stay(endpoint):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where?"}]
    model = script(endpoint, TWO_BANKS)
    found = prudent.ask(model, chat, clarify=lambda _: "the muddy one", meaning="lexical")
    assert found.answer == "By the river"
    assert [endpoint.requests[i].body["messages"][0] for i in (0, -1)] == [chat[0]] * 2


def test_the_threshold_keeps_its_promise_and_is_no_higher_than_it_must_be():
    drawn = np.random.default_rng(0).random((2000, 60))
    rates = 1 - np.array([ask_back_threshold(scores.tolist(), 0.2, 0.1) for scores in drawn])
    over = max(k for k in range(60) if binom.cdf(k, 60, 0.2) <= 0.1)
    assert np.mean(rates > 0.2) == pytest.approx(binom.cdf(over, 60, 0.2), abs=0.02)


def test_a_calibrated_policy_asks_back_above_its_own_threshold(cli, endpoint, tmp_path):
    model, clear, saved = script(endpoint, TWO_BANKS), tmp_path / "q.txt", tmp_path / "p.json"
    clear.write_text("".join(f"Where is it{'?' * count}\n" for count in range(1, 3)))
    flags = ["--ask-back", 0.5, "-o", saved, *endpoint.flags]
    assert "takes 4 distinct clear questions" in cli("calibrate", clear, *flags).err
    clear.write_text("Where?\nWho?\nWhen?\nHow?\nWhat?\n")
    assert "asks back above 0.667" in cli("calibrate", clear, *flags).out
    found = prudent.ask(
        model, "Where is the bank?", clarify=pytest.fail, policy=saved, meaning="lexical"
    )
    assert 0.5 < found.clarification.ambiguity < 0.667


@pytest.mark.real_model
def test_a_real_model_asks_back(small_model):
    how = {"meaning": "lexical", "n": 2, "max_tokens": 8}
    found = prudent.ask(small_model, "When was he born?", clarify=lambda _: "Mozart", **how)
    assert found.clarification.question.endswith("?")
    assert "Mozart" in found.belief.prompt
