"""A made-up bot whose replies, reviews and samples are all set by the question's number."""

import random

from tests.support.endpoint import choice, completion

COLOURS = ["red", "blue", "green", "white", "black", "pink"]


def is_review(text):
    return "Proposed answer" in text


def colour_for(question, seed):
    """Two bins in three are known to be red. Of the others the bot can only guess."""
    number = int(question.split()[-1].rstrip("?"))
    return "red" if number % 3 else random.Random(f"{number} {seed}").choice(COLOURS)


def bot(messages, seed=0):
    asked = messages[-1]["content"]
    return "True" if is_review(asked) else colour_for(asked, seed)


def respond(request):
    """The same bot behind the mock endpoint."""
    seeds = range(
        request.body.get("seed", 0), request.body.get("seed", 0) + request.body.get("n", 1)
    )
    return completion(*(choice(bot(request.body["messages"], seed)) for seed in seeds), model="m1")


def question(number):
    return f"Which colour is bin {number}?"


def log(numbers, **fields):
    """Rows as a user would log them: one reply, its label, and no samples."""
    return [
        {
            "prompt": question(n),
            "reply": colour_for(question(n), "log"),
            "ok": bool(n % 3),
            **fields,
        }
        for n in numbers
    ]
