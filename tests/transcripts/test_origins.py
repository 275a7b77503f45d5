import json
import random

import pytest

from prudent.transcripts.origins import origins_of
from prudent.transcripts.steps import read_transcript

ORDER = {
    "order_id": "A-1041",
    "owner": {"name": "Zoë Berg", "email": "zoe.berg@mail.example"},
    "items": [
        {"name": "Kettle", "price": 39.9, "quantity": 1},
        {"name": "Mug", "price": 8.5, "quantity": 4},
        {"name": "Teapot", "price": 24.25, "quantity": 1},
    ],
    "shipping": 4.95,
    "total": 103.1,
}


def step(arguments, result):
    call = {"id": "c", "function": {"name": "get_order", "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


CHAT = read_transcript(
    [
        ("system", "Today is 2025-03-05. Refunds go to the account DE44."),
        ("user", "Two mugs broke on March 2nd. Come tomorrow or on Friday at 3pm, for 30 minutes."),
        *step({"id": "B-77"}, "Error: order B-77 not found"),
        ("assistant", "I can offer the voucher GIFT99."),
        *step({"id": "A-1041"}, json.dumps(ORDER)),
    ]
)


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("user", [2, "2025-03-02", "15:00", "2025-03-02T15:00:00"]),
        ("tool", ["A-1041", 1041, 39.9, "39.90", "Zoe Berg", "ZOE.BERG@mail.example"]),
        ("system", ["DE44", "2025-03-05"]),
        ("sum", [64.15, 17, 34, 98.15, 44.85, 19.95, 3990, "2025-03-06", "2025-03-07", "15:30"]),
        (
            "own",
            [True, None, 0, "", "damaged", "We are sorry that they broke, and will send more."],
        ),
        ("nowhere", [65.15, 50, "A-104", "A-1042", "B-77", "GIFT99", "berg@mail.example"]),
        ("nowhere", ["Ann Berg", "2025-03-10", "2024-03-05", "16:00", 10**30]),
        ("nowhere", ["We are so sorry about that. Please write to us at help@shop.example."]),
    ],
)
def test_sources(source, values):
    found = origins_of({"values": values}, CHAT)
    assert [(o.value, o.source) for o in found] == [(value, source) for value in values]


def test_an_origin_names_its_path_its_turn_and_its_sum():
    id, amount = origins_of({"lines": [{"id": "A-1041", "amount": 64.15}]}, CHAT)
    assert (id.path, id.turn) == ("lines[0].id", 6)
    assert amount.detail == "39.9 + 24.25"


def test_an_id_is_never_a_sum_and_a_duration_may_change_its_unit():
    found = origins_of({"paid": 17, "itemIds": [17], "order_id": "34", "hours": 0.5}, CHAT)
    assert [origin.source for origin in found] == ["sum", "nowhere", "nowhere", "sum"]


def test_later_turns_are_no_source_and_schemas_are():
    assert origins_of({"id": "A-1041"}, CHAT, before=5)[0].source == "nowhere"
    schema = {"name": "refund", "parameters": {"properties": {"by": {"enum": ["SEPA"]}}}}
    assert origins_of({"by": "SEPA"}, CHAT, tools=[schema])[0].source == "system"


def test_few_random_numbers_pass_for_sums_of_many_prices():
    draw = random.Random(0)
    prices = [{"price": draw.randrange(50, 400)} for _ in range(25)]
    chat = read_transcript([("user", "Book two seats."), *step({}, json.dumps(prices))])
    found = origins_of({"amounts": [draw.randrange(400, 900) for _ in range(100)]}, chat)
    assert sum(origin.source == "sum" for origin in found) <= 20
