"""How often the context check doubts a right answer that is worked out, or a right tool call.

Each GSM8K problem is split into a context and its last sentence, the question. The rules were
written while looking at the first 450 problems, so the figures are of the others. The tool calls
are those of runs that succeeded, from the second call on, and are held against the earlier results.
"""

import random
import re

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import rows_of

SEEN = 450
RUNS = 60


def share_passed(beliefs):
    answers = prudent.answer(beliefs, meaning="lexical")
    passed = sum((answer.confidence or 0) > 0.5 for answer in answers)
    return len(answers), f"{passed / len(answers):.0%}"


def sums(data):
    draw = random.Random(0)
    kinds = {"Right, with its working": [], "Right, and bare": [], "Wrong by 1 to 10, and bare": []}
    for row in rows_of(data, "reasoning/gsm8k_4models")[SEEN:]:
        *context, question = re.split(r"(?<=\.) +", row["prompt"])
        right = [s for s, ok in zip(row["samples"], row["sample_correct"], strict=True) if ok]
        worked = [re.sub("<<.*?>>", "", s).replace("\nA: ", "\nThe answer is ") for s in right[-1:]]
        gold = int(row["references"][0].replace(",", ""))
        wrong = gold + draw.choice([-3, -2, -1, 1, 2, 3, 5, 10])
        for beliefs, texts in zip(kinds.values(), (worked, [gold], [wrong]), strict=True):
            asked = {"context": " ".join(context)}
            beliefs += [prudent.Belief(question, [str(t)] * 3, **asked) for t in texts if context]
    return [(f"GSM8K: {name}", *share_passed(beliefs)) for name, beliefs in kinds.items()]


def calls(data, name):
    runs = [run["messages"] for run in rows_of(data, f"agents/{name}") if run["success"]]
    beliefs = [
        prudent.Belief(messages[:place], [message] * 3)
        for messages in random.Random(1).sample(runs, RUNS)
        for place, message in enumerate(messages)
        if message.get("tool_calls") and any(m["role"] == "tool" for m in messages[:place])
    ]
    return f"Calls in {name}", *share_passed(beliefs)


def main():
    data = parser(__doc__).parse_args().data
    agents = [calls(data, name) for name in ("tau2_airline_8models", "agentdojo_13models")]
    print_table(["Answers", "Count", "Confidence over 0.5"], [*sums(data), *agents])


if __name__ == "__main__":
    main()
