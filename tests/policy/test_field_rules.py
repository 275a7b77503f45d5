"""Ignoring a field, or holding one to a threshold of its own."""

import json
import random
from itertools import cycle

import pytest

import prudent
from prudent.parsing.field_rules import covers
from tests.support.endpoint import choice, completion


def belief(*values, **fields):
    return prudent.Belief("Extract it as JSON.", [*map(json.dumps, values)], **fields)


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "role": "assistant",
        "tool_calls": [{"id": "c", "type": "function", "function": function}],
    }


def bot_of(*replies):
    turns = cycle(replies)
    return lambda messages, temperature=1: next(turns)


@pytest.mark.parametrize(
    ("rule", "path", "expected"),
    [
        ("total", "total", True),
        ("total", "total_net", False),
        ("total", "tax.total", False),
        ("items", "items[2].price", True),
        ("items.price", "items[2].price", True),
        ("items[1].price", "items[2].price", False),
        ("items[2].price", "items[2].price", True),
        ("price", "[0].price", True),
        ("*.reason", "refund[0].reason", True),
        ("*.reason", "reason", False),
        ('rows["a.b"]', 'rows[3]["a.b"]', True),
        ("a+", "aa", False),
    ],
)
def test_what_a_rule_covers(rule, path, expected):
    assert covers(rule, path) is expected


def test_an_ignored_field_stays_in_the_answer_and_gets_no_vote():
    rows = [{"total": 5 + (n == 4), "trace": f"t{n}"} for n in range(5)]
    assert prudent.answer(belief(*rows), meaning="lexical").confidence == pytest.approx(0.2)
    found = prudent.answer(belief(*rows), meaning="lexical", ignore_fields=["trace"])
    assert json.loads(found.answer) in rows[:4]
    assert found.fields == {"total": {"value": 5, "confidence": 0.8}}
    assert (found.confidence, [share for _, share in found.alternatives]) == (0.8, [0.8, 0.2])


def test_the_context_cannot_contradict_an_ignored_field():
    row = belief(*[{"total": 12, "shipping": 99}] * 3, context="Total: 12. Shipping: 4.")
    assert prudent.answer(row, meaning="overlap").confidence < 0.5
    assert prudent.answer(row, meaning="overlap", ignore_fields=["shipping"]).confidence == 1


def test_a_strict_field_withholds_what_the_threshold_passes():
    row = belief(*({"total": 5 + (n == 4), "city": "Oslo"} for n in range(5)))
    how = {"meaning": "lexical", "threshold": 0.5}
    assert not prudent.answer(row, field_thresholds={"city": 1, "total": 0.8}, **how).abstained
    found = prudent.answer(row, field_thresholds={"total": 0.9}, **how)
    assert found.answer is None
    assert "'total' has a confidence of 0.8" in found.reason
    misspelt = prudent.answer(row, field_thresholds={"totl": 0.9}, **how)
    assert "no field 'totl'" in misspelt.notes[0]


def test_check_measures_a_strict_argument_on_all_samples():
    calls = [call("refund", amount=49 + (n == 4), ticket=f"T{n}") for n in range(5)]
    how = {"meaning": "lexical", "n": 5, "ignore_fields": ["*.ticket"], "threshold": 0.3}

    def checked(**thresholds):
        return prudent.check(bot_of(*calls), "Refund it", calls[0], **thresholds, **how)

    assert not checked().abstained
    assert checked(field_thresholds={"cancel.order": 1}).notes == checked().notes
    assert "no field 'amount'" in checked(field_thresholds={"amount": 1}).notes[0]
    strict = checked(field_thresholds={"refund.amount": 1})
    assert (strict.abstained, strict.samples_used, strict.tool_calls) == (True, 5, None)
    assert strict.fields == {"refund[0].amount": {"value": 49, "confidence": 0.8}}
    assert "refund.amount" in strict.why_low


def test_a_strict_field_that_nothing_speaks_to_is_withheld():
    found = prudent.check(None, "As JSON", '{"total": 5}', field_thresholds={"total": 0.5})
    assert "no confidence" in found.reason


def test_a_field_threshold_alone_makes_the_server_withhold(serve, endpoint):
    def respond(request):
        total = 6 if "temperature" in request.body else 5
        return completion(*[choice(json.dumps({"total": total}))] * request.body.get("n", 1))

    endpoint.respond = respond
    flags = "-m", "m", "--base-url", endpoint.url, "--meaning", "lexical"
    reply = serve(*flags, "--field-threshold", "total=0.9").chat("The total, as JSON?")
    assert reply.prudent["withheld"]
    assert "5" not in reply.choices[0].message.content


def test_the_certificate_is_for_the_rules_that_it_was_made_with(tmp_path):
    rng, rows = random.Random(0), []
    for n in range(300):
        sure = rng.choice([0.6, 0.9, 1])
        totals = [n if rng.random() < sure else -n - k - 1 for k in range(5)]
        samples = [json.dumps({"total": total}) for total in totals]
        labels = [rng.random() < sure] * 5
        rows.append(prudent.Belief(f"Invoice {n} as JSON", samples, extra={"ok": labels}))
    how = {"risk": 0.4, "label": "ok", "meaning": "lexical", "output": tmp_path / "p.json"}
    prudent.calibrate(rows, "agreement", field_thresholds={"total": 0.8}, **how)
    policy = prudent.Policy.load(tmp_path / "p.json")
    assert policy.calibration.answered < 0.9 * policy.calibration.questions
    assert prudent.answer(rows[0], policy=policy).certified
    for change in ({"field_thresholds": {}}, {"ignore_fields": ["x"]}):
        assert not prudent.answer(rows[0], policy=policy, **change).certified


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["total"], "PATH=SHARE"),
        (["total=high"], "must be a finite number"),
        (["total=2"], "at most 1"),
        (["total=1", "--ignore-field", "total"], "is ignored"),
        (["total=1", "--claims"], "not to --claims"),
    ],
)
def test_a_bad_rule_gets_one_message(cli, tmp_path, flags, said):
    prudent.write_beliefs(tmp_path / "in.jsonl", [belief({"total": 1})])
    assert said in cli("answer", "in.jsonl", "--field-threshold", *flags).error
