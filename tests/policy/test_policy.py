import json

import pytest

import prudent
from prudent import Belief, InputError, Policy, Sample
from tests.support import tiny
from tests.support.nli import by_groups


def answer(samples, **settings):
    return prudent.answer(
        Belief("Who?", samples), **{"meaning": "lexical", "quantifier": "agreement"} | settings
    )


def test_the_worked_example():
    found = answer(["Grover"] * 6 + ["Elmo"] * 14, hedge="postfix")
    assert (found.answer, found.text, found.confidence) == ("Elmo", "Elmo. It is likely.", 0.7)
    assert found.alternatives == (("Elmo", 0.7), ("Grover", 0.3))
    assert (found.confidence_kind, found.certified, found.abstained) == (
        "self-agreement",
        False,
        False,
    )


def test_choice_confidence_and_chart_share_their_comparisons():
    nli = by_groups("xy")
    found = prudent.answer(Belief("q", list("zxyy")), nli_model=nli)
    assert found.alternatives == (("y", 0.75), ("z", 0.25))
    assert len(nli.pairs) == len(set(nli.pairs)) == 4


def test_where_the_utility_sees_no_difference_the_commoner_answer_wins():
    assert answer(["5", "-5", "-5"]).answer == "-5"


def test_a_threshold_abstains_without_leaking_the_answer():
    assert not answer(["x", "x", "y", "z"], threshold=0.5).abstained
    found = answer(["x", "x", "y", "z"], threshold=0.6)
    assert (found.abstained, found.answer, found.text) == (True, None, "I don't know.")
    assert found.reason == "confidence 0.5 is below the threshold 0.6"


def test_one_sample_has_no_confidence_and_no_hedge():
    found = answer(["Elmo"])
    assert (found.text, found.confidence, found.abstained) == ("Elmo", None, False)
    assert "at least 2 samples" in found.notes[0]
    assert answer(["Elmo"], threshold=0).abstained


def test_blanks_and_refusals_are_never_the_answer():
    refusal = Sample("", refusal="I cannot help.")
    assert answer(["", refusal]).confidence is None
    assert answer(["", "yes", refusal]).reason == "67% of the samples are refusals or blank"
    found = answer(["", refusal, "yes", "no"])
    assert (found.answer, found.confidence, found.refusal_share) == ("yes", 0.25, 0.5)


def test_a_cut_off_response_is_not_called_certain():
    cut = [Sample("It was", finish="length")] * 3
    found = answer(cut)
    assert found.text == "It was…"
    assert "cut off" in found.notes[0]
    assert answer(cut, threshold=0.1).abstained
    assert answer([*cut, Sample("It was.", finish="stop")]).text == "It was."


def test_a_policy_reads_as_many_samples_as_it_would_draw():
    belief = Belief("q", ["x", "x", "y", "y", "y"])
    assert prudent.answer(belief, policy=Policy(meaning="lexical").replace(n=2)).answer == "x"
    with pytest.raises(InputError, match="10 samples were asked for and the belief has 5"):
        prudent.answer(belief, policy=Policy(meaning="lexical"))


def test_ask_equals_sampling_and_then_answering():
    model, policy = tiny.model(), Policy(meaning="lexical").replace(n=12, max_tokens=4, seed=3)
    belief = prudent.sample(model, "a b", policy.sampling, context="c")
    assert prudent.ask(model, "a b", context="c", policy=policy) == prudent.answer(
        belief, policy=policy
    )


def test_a_policy_survives_its_file(tmp_path):
    policy = Policy(model="m", rule="mbr", threshold=0.4).replace(n=7, stop=["\n"], template=None)
    policy.save(tmp_path / "p.json")
    assert Policy.load(tmp_path / "p.json") == policy


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 5}, "format version 5 .* upgrade Prudent"),
        ({"treshold": 0.5}, "did you mean 'threshold'"),
        ({"sampling": {"n": 0}}, "at least 1"),
        ({"quantifier": "semantic-entropy"}, "not a confidence"),
        ({"rule": ["mbr"]}, "must be a string"),
        ({"kind": "metric"}, "not a policy"),
    ],
)
def test_a_bad_policy_file_is_named(tmp_path, changes, cause):
    (tmp_path / "p.json").write_text(json.dumps({"kind": "policy", "format_version": 1} | changes))
    with pytest.raises(InputError, match=rf"p\.json.*{cause}"):
        Policy.load(tmp_path / "p.json")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"temprature": 1}, "did you mean 'temperature'"),
        ({"stop": "\n"}, "a list of strings"),
        ({"stop": [""]}, "stop string is empty"),
        ({"top_p": 0}, "above 0"),
        ({"temperature": float("nan")}, "finite"),
        ({"template": "no slot"}, "has no {prompt}"),
        ({"beam": True, "top_k": 5}, "beam search takes no"),
        ({"length_penalty": 1}, "beam search only"),
        ({"n": True}, "whole number"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(InputError, match=cause):
        Policy().replace(**settings)
