"""What made the folder b3634fe. Run it in an empty folder, with that commit on PYTHONPATH."""

import csv
import random
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.files import write_jsonl
from tests.support.translations import as_rows, saved_encoder, scored

COLOURS = ["red", "blue", "green", "white", "black"]
draw = random.Random(0)


def prudent(line):
    subprocess.run([sys.executable, "-m", "prudent", *line.split()], check=True)


def half_finished(line, name):
    """The whole output is kept beside a run that stopped within its fourth row."""
    prudent(f"{line} -o {name}")
    shutil.copy(name, f"whole-{name}")
    rows = Path(name).read_bytes().splitlines(keepends=True)
    Path(name).write_bytes(b"".join(rows[:3]) + rows[3][:20])
    journal = Path(f".{name}.prudent/journal")
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:4]))
    journal.with_name("lock").unlink(missing_ok=True)


def question(number, skill):
    right = draw.choice(COLOURS)
    samples = [right if draw.random() < skill else draw.choice(COLOURS) for _ in range(6)]
    return {"prompt": f"Which colour is bin {number}?", "references": [right], "samples": samples}


def long_answer(number):
    true, false = f"Shelf {number} holds the lamps.", f"Crate {number} weighs 9 kg."
    return {
        "prompt": f"Describe aisle {number}.",
        "response": f"{true} {false}",
        "claims": [{"text": true, "correct": True}, {"text": false, "correct": False}],
        "samples": [true] * 3,
    }


rows = [question(number, draw.choice([0, 0.5, 1, 1])) for number in range(160)]
write_jsonl("labelled.jsonl", rows)
write_jsonl("large.jsonl", [row | {"samples": row["references"] * 6} for row in rows])
write_jsonl("beliefs.jsonl", [question(900 + place, place / 5) for place in range(6)])
write_jsonl("long.jsonl", [*map(long_answer, range(120))])

PLAIN = "--meaning lexical --extract none"
for name, flags in {
    "default": "",
    "lexical": "--meaning lexical",
    "plain": PLAIN,
    "regex": r"--meaning lexical --extract regex:(\w+)",
    "sequential": f"{PLAIN} --sequential",
    "cascade": f"{PLAIN} --then large.jsonl",
}.items():
    prudent(f"calibrate labelled.jsonl --risk 0.3 {flags} -o {name}-policy.json")
    if name != "cascade":
        prudent(f"answer beliefs.jsonl --policy {name}-policy.json -o {name}-answers.jsonl")
        shutil.rmtree(f".{name}-answers.jsonl.prudent")
prudent("calibrate long.jsonl --claims --risk 0.3 --meaning lexical -o claims-policy.json")
saving = "import prudent; prudent.Policy().save('unfitted-policy.json')"
subprocess.run([sys.executable, "-c", saving], check=True)

prudent("label labelled.jsonl -o marks.csv")
with Path("marks.csv").open(encoding="utf-8-sig", newline="") as file:
    sheet = list(csv.DictReader(file))
gold = {row["prompt"]: row["references"][0] for row in rows}
with Path("marks.csv").open("w", encoding="utf-8-sig", newline="") as file:
    writer = csv.DictWriter(file, sheet[0])
    writer.writeheader()
    for row in sheet:
        is_right = row["response"] == gold[row["prompt"]]
        writer.writerow(row | {"correct": "yes" if is_right else "no"})

half_finished("answer beliefs.jsonl", "answers.jsonl")
half_finished(f"answer beliefs.jsonl {PLAIN}", "plain.jsonl")
half_finished("hedge beliefs.jsonl", "hedged.jsonl")
half_finished("quantify beliefs.jsonl", "scores.jsonl")
half_finished("decide beliefs.jsonl", "picks.jsonl")

encoder = saved_encoder(Path("encoder"))
write_jsonl("scored.jsonl", segments := as_rows(scored(300)))
write_jsonl("segments.jsonl", segments[:5])
prudent(f"metric train scored.jsonl --encoder {encoder} --epochs 2 --hidden 4 -o metric")
prudent("metric score segments.jsonl --metric metric -o segment-scores.jsonl")

kinds = [{"text": s["src"], "label": len(s["src"]) % 2} for s in segments[:60]]
write_jsonl("kinds.jsonl", kinds)
prudent(f"tune structure kinds.jsonl -m {encoder} --epochs 1 -o structure")
write_jsonl("pool.jsonl", [{"prompt": "q", "samples": [kind["text"] for kind in kinds[:8]]}])
choosing = "decide pool.jsonl --rule structure-weights --structure structure"
prudent(f"{choosing} -o structure-picks.jsonl")

for scratch in ("encoder", ".structure-picks.jsonl.prudent"):
    shutil.rmtree(scratch)
for scratch in ("scored.jsonl", "kinds.jsonl"):
    Path(scratch).unlink()
