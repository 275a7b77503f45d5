"""The chain of readers, and one new reader in place of all four built-in answers."""

from dataclasses import replace

import numpy as np
import pytest

import prudent
from prudent import Belief, ModelError, Pipeline
from prudent.readers.chain import Chain
from prudent.readers.protocol import AnswerPair, Answers, Reader

ENTAILS, NEUTRAL, CONTRADICTS = np.eye(3)
UNTOLD = np.full(3, np.nan)


class Sailor(Reader):
    """Knows a sailor's words, which the small readers do not. It cannot tell about the weather."""

    def states_fact(self, sentences):
        return np.array([not sentence.startswith("Ahoy") for sentence in sentences])

    def refuses(self, replies):
        return np.array([np.nan if "weather" in t else "Davy Jones" in t for _, t in replies])

    def relates(self, pairs):
        def side(text):
            return "port" in text or "left" in text

        return np.array([ENTAILS if side(a) == side(b) else CONTRADICTS for _, a, b in pairs])

    def supports(self, claims):
        def row(claim, passages, *_):
            if "weather" in claim:
                return UNTOLD
            return ENTAILS if "galley" in claim and "kitchen" in " ".join(passages) else NEUTRAL

        return np.array([row(*claim) for claim in claims])


@pytest.fixture
def use_sailor(monkeypatch):
    tools = Pipeline.tools
    return lambda: monkeypatch.setattr(
        Pipeline, "tools", lambda self: replace(tools(self), comparing=Sailor())
    )


def agreement(*samples):
    belief = Belief("Which side?", samples, response=samples[0])
    return prudent.quantify(belief, "agreement", meaning="overlap")


def verdicts(response, context):
    pipeline = Pipeline(prudent.Policy(meaning="overlap"))
    [scored] = pipeline.quantify([Belief(response=response, context=context)], "groundedness")
    return [claim.verdict for claim in scored.claims]


def test_one_new_reader_answers_all_four_questions(use_sailor):
    def findings():
        return (
            prudent.answer(
                Belief("Where?", ["It lies with Davy Jones."] * 3), meaning="overlap"
            ).abstained,
            agreement("port", "left", "starboard", "right"),
            verdicts(
                "Ahoy, the sun is over the yardarm. The galley lies aft.",
                "The kitchen is at the back.",
            ),
        )

    assert findings() == (False, 1 / 4, ["unsupported", "unsupported"])
    use_sailor()
    assert findings() == (True, 2 / 4, ["supported"])


def test_word_rules_tell_what_a_new_reader_cannot(use_sailor):
    use_sailor()
    declining = Belief("Will it rain?", ["I don't know what the weather will be."] * 3)
    assert prudent.answer(declining).abstained
    assert verdicts("The weather is not calm.", "The weather is calm.") == ["contradicted"]


def test_the_guard_overrules_a_new_reader(use_sailor):
    use_sailor()
    assert agreement("5 degrees to port", "left by 5 degrees", "9 degrees to port") == 2 / 3


class Knowing(Reader):
    def __init__(self, known):
        self.known, self.asked = known, []

    def relates(self, pairs):
        self.asked += [first + second for _, first, second in pairs]
        return np.array([self.known.get(first + second, UNTOLD) for _, first, second in pairs])


def test_each_reader_gets_only_what_is_still_untold():
    first, second = Knowing({"ab": ENTAILS}), Knowing({"ab": NEUTRAL, "ac": CONTRADICTS})
    rows = Chain(first, second).relates([AnswerPair("", "a", other) for other in "bcd"])
    np.testing.assert_array_equal(rows, [ENTAILS, CONTRADICTS, UNTOLD])
    assert second.asked == ["ac", "ad"]


def test_answers_that_no_reader_can_relate_neither_agree_nor_contradict():
    chain = Chain(Knowing({"ab": ENTAILS}), Knowing({"ba": ENTAILS}))
    assert chain.group([Answers("", ["a", "b", "c"])]) == [[0, 0, 2]]
    assert chain.contradicts([AnswerPair("", "a", "c")]) == [False]


def test_later_readers_are_not_loaded_for_a_question_that_is_already_answered():
    chain = Chain(Sailor(), then=lambda: pytest.fail("loaded"))
    assert chain.states_fact(["Ahoy!", "It floats."]).tolist() == [0, 1]


def test_scores_of_the_wrong_shape_name_the_reader():
    with pytest.raises(ModelError, match=r"Knowing answered `relates` .* \(1,\), not \(1, 3\)"):
        Chain(Knowing({"ab": 1})).relates([AnswerPair("", "a", "b")])
