"""A shop's support agent on a mock endpoint, whose model makes the calls that a test gives it."""

import json
import threading
from itertools import count, cycle

from tests.support.agent import call, calling
from tests.support.endpoint import Reply, choice, completion, failure

SYSTEM = "You handle refunds."
ASKED = "Order A-1041 cost $42 and order A-2077 cost $24. Please refund the first."
ORDER = {"order": {"type": "string"}}


def _tool(name, properties, required):
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [
    _tool("refund", ORDER | {"amount": {"type": "number"}}, ["order", "amount"]),
    _tool("look_up", ORDER, ["order"]),
]


def refund(amount=42, order="A-1041", **more):
    return [("refund", {"order": order, "amount": amount, **more})]


LOOK_UP = [("look_up", {"order": "A-1041"})]
DOWN, SLOW = "down", "slow"
SURE = refund(), refund()
DOUBTFUL = refund(), refund(24)
GUESSED = refund(777), refund(555), refund(333)
ONE_OF_TWO = refund(24, "A-2077") + refund(), refund(24, "A-2077") + refund(24)


class Shop:
    """The model gives `first`, and then the other steps in turn. Its own call's result ends it.

    A step is a list of calls, a text, DOWN or SLOW.
    """

    def __init__(self, endpoint):
        self.url, self.requests, self.refunds = endpoint.url, endpoint.requests, []
        self._ids, self._lock = count(), threading.Lock()
        endpoint.respond = self._respond

    def says(self, first, *others):
        self._first, self._others = [first], cycle(others)

    @property
    def steps(self):
        """The bodies of the requests for the agent's first step: its own, then the samples."""
        return [r.body for r in self.requests if r.body["messages"][-1]["role"] != "tool"]

    @property
    def results(self):
        """What the model was last told by its tools."""
        return [m["content"] for m in self.requests[-1].body["messages"] if m["role"] == "tool"]

    def functions(self):
        def refund(order: str, amount: float) -> str:
            """Refund an order."""
            self.refunds.append((order, amount))
            return "Refunded."

        def look_up(order: str) -> str:
            """Look an order up."""
            return "It has shipped."

        return [refund, look_up]

    def _respond(self, request):
        body = request.body
        with self._lock:
            steps = [
                "Done."
                if body["messages"][-1].get("tool_call_id", "").startswith("call_")
                else (self._first.pop() if self._first else next(self._others))
                for _ in range(body.get("n", 1))
            ]
        if DOWN in steps:
            return failure(403, "the model is down")
        choices = [
            choice(step)
            if isinstance(step, str)
            else calling(*(call(name, f"call_{next(self._ids)}", **own) for name, own in step))
            for step in steps
        ]
        fields = {"id": "chatcmpl-1", "model": "m", "created": 1}
        if body.get("stream"):
            return Reply(_events(choices[0], fields))
        reply = completion(*choices, object="chat.completion", **fields)
        reply.body["usage"]["total_tokens"] = sum(reply.body["usage"].values())
        return reply._replace(delay=2 * (SLOW in steps))


def _events(whole, fields):
    calls = whole["message"].get("tool_calls", ())
    deltas = [{"role": "assistant", "content": whole["message"]["content"]}]
    deltas += [{"tool_calls": [{"index": place, **one}]} for place, one in enumerate(calls)]
    for delta in [*deltas, {}]:
        own = {
            "index": 0,
            "delta": delta,
            "finish_reason": None if delta else whole["finish_reason"],
        }
        chunk = {"object": "chat.completion.chunk", "choices": [own], **fields}
        yield f"data: {json.dumps(chunk)}\n\n".encode()
    yield b"data: [DONE]\n\n"
