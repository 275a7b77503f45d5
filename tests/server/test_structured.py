"""JSON and tool calls through the routes."""

import json

from tests.support.judge import saying


def test_a_schema_gets_no_added_instruction_and_bounds_the_vote(proxy, endpoint):
    rows = [{"n": 9, "unit": "kg"}] * 2 + [{"n": 2, "unit": "kg"}]
    endpoint.respond = lambda request: saying(request, *map(json.dumps, rows))
    schema = {"type": "object", "properties": {"n": {"maximum": 5}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "order", "schema": schema}}
    reply = proxy("-n", 3).chat("The order?", response_format=wanted)
    assert endpoint.requests[0].prompt == "The order?"
    assert json.loads(reply.choices[0].message.content) == {"n": 2, "unit": "kg"}
    assert (reply.prudent["confidence"], reply.prudent["parsed"]) == (1 / 3, "json")
    assert reply.prudent["fields"]["unit"] == {"value": "kg", "confidence": 1}


def test_samples_may_be_messages(proxy):
    def calling(city):
        call = {"id": city, "function": {"name": "find", "arguments": json.dumps({"in": city})}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    body = {"samples": [*map(calling, ["Ulm", "Bonn", "Ulm"])], "quantifiers": ["agreement"]}
    row = proxy().call("/v1/quantify", body).json()
    assert (row["parsed"], row["scores"]["agreement"]) == ("tool-calls", 2 / 3)
    assert json.loads(row["response"])[0]["arguments"] == {"in": "Ulm"}
