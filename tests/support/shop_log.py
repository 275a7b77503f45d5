"""Writes the example log of a made-up shop's bot, and two sheets of marks for it."""

import csv
import json
import random
from itertools import product
from pathlib import Path

import prudent

EXAMPLES = Path(__file__).parents[2] / "examples"
BRANDS = ["Alder", "Brook", "Cairn", "Dune", "Fern", "Glen", "Holt", "Isle", "Moor", "Reed"]
GOODS = ["tent", "stove", "lantern", "rucksack", "hammock", "kayak", "compass", "cooler"]
TOPICS = [
    ("How much is the {}?", "The {} costs €{}0.", "It is €{1}0."),
    ("How long is the warranty on the {}?", "The {} has a {}-month warranty.", "{1} months."),
    ("When would the {} arrive?", "The {} is delivered in {} days.", "You'll have it in {1} days."),
    ("Can I return the {}?", "Return the {} within {} days.", "Yes, within {1} days."),
]
WRONG_SHARE = 0.2


def exchanges():
    luck, every = random.Random(0), [*product(BRANDS, GOODS, TOPICS)]
    for number, (brand, good, (question, fact, reply)) in enumerate(luck.sample(every, 300), 1):
        name, value, is_right = f"{brand} {good}", luck.randint(3, 30), luck.random() > WRONG_SHARE
        said = reply.format(name, value if is_right else value + luck.randint(1, 9))
        request = {
            "model": "shop-bot",
            "messages": [{"role": "user", "content": question.format(name)}],
        }
        choice = {"message": {"role": "assistant", "content": said}, "finish_reason": "stop"}
        response = {"id": f"chat-{number}", "choices": [choice]}
        yield (
            {"request": request, "response": response, "context": fact.format(name, value)},
            is_right,
        )


if __name__ == "__main__":
    rows, log, sheet = [*exchanges()], EXAMPLES / "bot_log.jsonl", EXAMPLES / "bot_marks.csv"
    log.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row, _ in rows), "utf-8")
    marks = {row["response"]["id"]: is_right for row, is_right in rows}
    sheet.unlink(missing_ok=True)
    prudent.label(log, sheet)
    with sheet.open(encoding="utf-8-sig") as file:
        lines = [*csv.DictReader(file)]
    said = [line | {"correct": "yes" if marks[line["id"]] else "no"} for line in lines]
    for name, count in (("bot_marks.csv", 200), ("bot_more_marks.csv", 300)):
        with (EXAMPLES / name).open("w", encoding="utf-8", newline="") as file:
            (writer := csv.DictWriter(file, lines[0], lineterminator="\n")).writeheader()
            writer.writerows(said[:count] + lines[count:])
