"""How much CPU time is Prudent's own work for one verdict of `check`, with no model?

Every call has a question and a reply of its own, so that no cache of texts can answer for it.
"""

import logging
import random
import statistics
import time

import prudent
from benchmarks.common import parser, print_table

DOCUMENTS = ["Express delivery costs €12.", "Unused items can be returned within 30 days."]


def completion(text):
    tokens = [{"token": word, "logprob": -0.1} for word in text.split()]
    message = {"role": "assistant", "content": text}
    choice = {"message": message, "finish_reason": "stop", "logprobs": {"content": tokens}}
    return {"model": "mine", "choices": [choice]}


def certified():
    luck = random.Random(0)
    rows = [
        {"prompt": f"Where is bin {n}?", "response": "Here.", "correct": bool(n % 3)}
        | {"token_logprobs": [-luck.random() * (0.3 if n % 3 else 3)]}
        for n in range(300)
    ]
    return prudent.calibrate(rows, response="response", risk=0.2, meaning="overlap")


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--repeats", type=int, default=300)
    repeats = arguments.parse_args().repeats
    logging.disable(logging.WARNING)
    cases = {
        "Log-probabilities": {"threshold": 0.7},
        "Log-probabilities, under a certificate": {"policy": certified()},
        "Two passages, with the reading by word overlap": {
            "context": DOCUMENTS,
            "meaning": "overlap",
        },
    }
    table = []
    for case, (name, settings) in enumerate(cases.items()):
        seconds = []
        for number in range(case * repeats, (case + 1) * repeats):
            asked = f"What does delivery cost for order {number}?"
            reply = completion(f"Express delivery of order {number} costs €12.")
            start = time.process_time()
            prudent.check(None, asked, reply, n=0, **settings)
            seconds.append(time.process_time() - start)
        table.append([name, f"{1000 * statistics.median(seconds):.2f}"])
    print_table(["Verdict", "Median CPU ms"], table)


if __name__ == "__main__":
    main()
