import pytest

from prudent.core.errors import InputError
from prudent.transcripts.steps import outcome_of, read_transcript, seems_to_change


def call(id, name="refund", arguments="{}"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def test_each_result_finds_its_call_whatever_the_order():
    steps = read_transcript(
        [
            ("user", "Refund both."),
            {"role": "assistant", "tool_calls": [call("a", arguments='{"n": 1}'), call("b")]},
            {"role": "tool", "tool_call_id": "b", "content": "Error: no such order"},
            {"role": "tool", "tool_call_id": "a", "content": "Done."},
            {"role": "assistant", "tool_calls": [call("a", arguments="{broken")]},
        ]
    ).steps
    assert [(s.turn, s.arguments, s.result_turn, s.outcome) for s in steps] == [
        (1, {"n": 1}, 3, "done"),
        (1, {}, 2, "failed"),
        (4, None, None, "unanswered"),
    ]


def test_anthropic_turns_are_read_with_their_error_flag():
    use = {"type": "tool_use", "id": "t", "name": "pay", "input": {"to": "Ann"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "Later", "is_error": True}
    chat = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    [step] = read_transcript(chat).steps
    assert (step.tool, step.arguments, step.outcome) == ("pay", {"to": "Ann"}, "failed")


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ({"role": "tool", "tool_call_id": "x", "content": "ok"}, "call that was not made"),
        ({"role": "robot", "content": "hi"}, "unknown role 'robot'"),
        (7, "a chat message"),
    ],
)
def test_a_malformed_turn_is_named(turn, cause):
    with pytest.raises(InputError, match=rf"messages\[1\].*{cause}"):
        read_transcript([("user", "Hi"), turn])


@pytest.mark.parametrize(
    ("outcome", "results"),
    [
        ("failed", ["KeyError: 'x'", '{"error": "gone"}', '{"ok": false}', "Card declined."]),
        ("failed", ["Order 7 was not found.", "Die Bestellung wurde nicht gefunden."]),
        (
            "done",
            ["12 passed, 0 failed", "Saved without errors.", "No errors.", "Sent at no cost."],
        ),
        ("empty", ["[]", "{}", "No orders match."]),
        ("done", ['{"error": null}', "Sent.", "", "Note: do not bend", '{"text": "it failed"}']),
    ],
)
def test_outcomes(outcome, results):
    assert [*map(outcome_of, results)] == [outcome] * len(results)


def test_the_first_verb_of_a_name_says_whether_a_tool_changes_something():
    assert not any(map(seems_to_change, ["get_refund", "crm.searchLeads", "visits_count"]))
    assert all(map(seems_to_change, ["refund", "add_to_list", "frobnicate"]))
