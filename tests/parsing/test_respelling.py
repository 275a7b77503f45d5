"""Differences between JSON values that say nothing do not lower the confidence."""

import json

import pytest

import prudent

REMARKS = ["The strap tore on day one.", "torn strap at first use", "Bag is broken", "It ripped"]


def answer(*records, prompt="Fill in the form as JSON.", **given):
    belief = prudent.Belief(prompt, [*map(json.dumps, records)], **given)
    return prudent.answer(belief, meaning="overlap")


def calling(**arguments):
    return prudent.Sample("", tool_calls=[{"name": "pay", "arguments": json.dumps(arguments)}])


@pytest.mark.parametrize("key", ["summary", "shortDescription", "refund_reason", "Begründung"])
def test_comments_in_other_words_agree(key):
    result = answer(*({"id": 7, key: remark} for remark in REMARKS))
    assert result.confidence == 1
    assert json.loads(result.text)[key] in REMARKS


def test_comments_may_be_nested_listed_or_repeated():
    assert answer(*({"id": 7, "more": {"summary": remark}} for remark in REMARKS)).confidence == 1
    assert answer(*({"id": 7, "reasons": [remark]} for remark in REMARKS)).confidence == 1
    assert answer(*({"id": 7, "summary": remark} for remark in REMARKS[:2] * 2)).confidence == 1


@pytest.mark.parametrize(
    ("records", "confidence"),
    [
        ([{"id": 7, "reason": r} for r in ("item was lost", "item came broken") * 2], 0.5),
        ([{"summary": remark} for remark in REMARKS], 0.25),
        ([{"id": 7, "action": remark} for remark in REMARKS], 0.25),
        ([{"id": 7, "reason": label} for label in ("damaged", "late", "wrong size", "lost")], 0.25),
        ([{"id": 7, "description": f"Set of {end} pads"} for end in ("front", "rear") * 2], 0.5),
        ([{"id": 7, "note": f"They ask for {sum_} euros back."} for sum_ in (40, 45)], 0.5),
        ([{"id": 7, "note": f"The bag is {not_}torn."} for not_ in ("", "not ")], 0.5),
    ],
)
def test_data_and_clashing_comments_still_differ(records, confidence):
    assert answer(*records).confidence == confidence


def test_a_comment_stays_with_the_label_that_it_was_written_for():
    labels = ["keep", "return", "return", "return"]
    result = answer(*({"do": d, "why": r} for d, r in zip(labels, REMARKS, strict=True)))
    assert result.confidence == 0.75
    assert json.loads(result.text)["why"] in REMARKS[1:]


def test_calls_that_differ_only_in_a_comment_outvote_a_repeated_one():
    samples = [calling(amount=400, reason=REMARKS[0])] * 2
    samples += [calling(amount=40, reason=remark) for remark in REMARKS[1:]]
    result = prudent.answer(prudent.Belief("Refund the bag.", samples), meaning="overlap")
    assert (result.fields["pay[0].amount"]["value"], result.confidence) == (40, 0.6)


@pytest.mark.parametrize(
    ("key", "items", "prompt", "agree"),
    [
        ("colours", ["red", "blue"], "Extract the order as JSON.", True),
        ("people", [{"name": "Ada"}, {"name": "Bo"}], "List them as JSON.", True),
        ("next_steps", ["stop", "go"], "List them as JSON.", False),
        ("ranking", ["red", "blue"], "List them as JSON.", False),
        ("towns", ["Ayr", "Ely"], "Sort the towns by size, as JSON.", False),
        ("towns", ["Ayr", "Ely"], "List them as JSON, from the largest to smallest.", False),
        ("point", [52, 4], "Give it as JSON.", False),
        ("word", ["a", "a", "b"], "Give it as JSON.", False),
    ],
)
def test_only_the_order_of_a_sequence_counts(key, items, prompt, agree):
    result = answer({key: items}, {key: items[::-1]}, prompt=prompt)
    assert result.confidence == (1 if agree else 0.5)
    assert json.loads(result.text) == {key: items}


def test_names_beside_their_numbers_keep_their_order():
    records = ({"names": names, "ages": [30, 40]} for names in (["Ada", "Bo"], ["Bo", "Ada"]))
    assert answer(*records).confidence == 0.5


def test_null_is_a_missing_key_and_nothing_else_is():
    result = answer({"id": 7}, {"id": 7, "fax": None}, {"id": 7, "fax": None}, {"id": 7, "fax": 0})
    assert (json.loads(result.text), result.confidence) == ({"id": 7, "fax": None}, 0.75)
    assert answer({"to": {"fax": None}}, {"to": 5}).confidence == 0.5


def test_a_given_response_is_scored_as_it_is_written():
    response = json.dumps({"tags": ["b", "a"]})
    belief = prudent.Belief("As JSON.", ['{"tags": ["a", "b"], "x": null}'] * 2, response=response)
    result = prudent.hedge(belief, meaning="overlap")
    assert (result.text, result.confidence) == (response, 1)
    assert result.fields["tags[0]"]["value"] == "b"
