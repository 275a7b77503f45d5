"""A refund agent that asks you before it makes a doubtful refund."""

import json
import os
import sys

from openai import OpenAI

import prudent

ASKED = "My order A-1041 cost $42, and the $24 lamp in it came broken. I want my money back."
ORDERS = {"A-1041": {"paid": 42, "items": {"lamp": 24, "shade": 18}}}
MOST_STEPS = 8


def look_up(order):
    return json.dumps(ORDERS.get(order, {"error": "There is no such order."}))


def refund(order, amount):
    print(f"Refunded ${amount} on order {order}.")
    return "Refunded."


def described(name, description, **types):
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": [*types]}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def may_run(verdict):
    if verdict.decision == "ask":
        print(verdict)
        return input(f"Run it with {verdict.arguments} all the same? [y/N] ").lower() == "y"
    return verdict.allowed


functions = {"look_up": look_up, "refund": refund}
messages = [
    {"role": "system", "content": "You handle refunds for a shop."},
    {"role": "user", "content": " ".join(sys.argv[1:]) or ASKED},
]
request = {
    "model": os.environ.get("MODEL", "gpt-4o-mini"),
    "messages": messages,
    "tools": [
        described("look_up", "Look an order up.", order="string"),
        described("refund", "Pay money back.", order="string", amount="number"),
    ],
}
client = OpenAI()
gate = prudent.Gate(writes=["refund"])

for _ in range(MOST_STEPS):
    completion = client.chat.completions.create(**request)
    reply = completion.choices[0].message
    if not reply.tool_calls:
        print(f"Agent: {reply.content}")
        break
    verdicts = gate.check(client, completion=completion, **request)
    messages.append(reply.to_dict())
    for verdict in verdicts:
        # The model is told why a call has not run, so that it can ask the customer.
        result = functions[verdict.tool](**verdict.arguments) if may_run(verdict) else str(verdict)
        messages.append({"role": "tool", "tool_call_id": verdict.id, "content": result})
