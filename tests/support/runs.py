"""Runs of a simulated refund agent. As a program, this writes examples/labelled_runs.jsonl.gz."""

import gzip
import json
import random
from pathlib import Path

SYSTEM = "You handle refunds for a shop."
_GOODS = ("kettle", "teapot", "lamp", "blanket", "toaster")


def run(request, *calls, reply="I have refunded it.", system=SYSTEM, **fields):
    """Return a row. Each call is a tool's name, its arguments and its result."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": request}]
    for number, (name, arguments, result) in enumerate(calls, 1):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        said = result if isinstance(result, str) else json.dumps(result)
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": said})
    return {**fields, "messages": [*messages, {"role": "assistant", "content": reply}]}


def refund(order="A-1041", good="kettle", price=39.9, *, slip=None, **fields):
    """Return a run that refunds one item. A `slip` is `amount`, `order`, `item` or `declined`."""
    items = [{"name": good, "price": price}, {"name": "mug", "price": 8.5}]
    amount = {"amount": round(price + 7.31, 2), "item": 8.5}.get(slip, price)
    arguments = {"order": "Z-9" if slip == "order" else order, "amount": amount}
    return run(
        f"The {good} in order {order} is broken. Please refund it.",
        ("get_order", {"order": order}, {"items": items}),
        (
            "refund",
            arguments,
            "Error: the card was declined" if slip == "declined" else "Refunded.",
        ),
        **fields,
    )


def labelled(tasks, size=3, seed=0):
    """Return runs with their `task` and `success`. On a hard task, most runs slip."""
    draw, rows = random.Random(seed), []
    for task in range(tasks):
        order, good = f"A-{1000 * (seed + 1) + task}", draw.choice(_GOODS)
        price, hardness = draw.randrange(1500, 9000) / 100, draw.choice([0.03, 0.03, 0.2, 0.8])
        for trial in range(size):
            slips = draw.random() < hardness
            slip = draw.choice(["amount", "order", "item", "declined"]) if slips else None
            fields = {"id": f"{order}/{trial}", "task": order, "success": not slips}
            rows.append(refund(order, good, price, slip=slip, **fields))
    return rows


def lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


if __name__ == "__main__":
    examples = Path(__file__).parents[2] / "examples"
    packed = gzip.compress(lines(labelled(200)).encode(), mtime=0)
    (examples / "labelled_runs.jsonl.gz").write_bytes(packed)
    slips = (None, None, "amount")
    rows = [refund(slip=slip, id=f"run-{n}", task="A-1041") for n, slip in enumerate(slips, 1)]
    (examples / "runs.jsonl").write_text(lines(rows), encoding="utf-8")
