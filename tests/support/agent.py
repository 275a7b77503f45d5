"""An upstream that takes tools and schemas, and says Oslo 7 times in 10."""

import json

from tests.support.endpoint import choice, completion, failure

CITIES = ["Oslo"] * 7 + ["Bergen"] * 3
HEDGED = "Oslo, I suspect."
PLACE = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": PLACE}}


def call(name="weather", id="call_1", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def calling(*calls):
    return choice(None, finish="tool_calls", message={"tool_calls": list(calls)})


def respond(request):
    """A prompt that says "slowly" takes a moment, and one that says "fail" does."""
    body, said = request.body, json.dumps(request.body["messages"])
    last = body["messages"][-1]

    def reply(city):
        if last["role"] == "tool":
            return choice(f"Expect {last['content']}.")
        if body.get("tools"):
            return calling(call(body["tools"][0]["function"]["name"], city=city))
        return choice(json.dumps({"city": city}) if "response_format" in body else city)

    found = completion(*map(reply, CITIES[: body.get("n", 1)]))
    found = failure(500, "the model is down") if "fail" in said else found
    return found._replace(delay=0.15 * ("slowly" in said))
