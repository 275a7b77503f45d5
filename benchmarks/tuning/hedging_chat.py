"""FUT on a decoder-only chat model, within one question set: SmolLM2-360M on PopQA.

At temperature 1 this model is sure of almost nothing. At 0.5 its confidence spreads over every bin.
"""

import logging
from dataclasses import replace

import numpy as np

import prudent
from benchmarks.common import WORK, first_rows, parser, print_table
from benchmarks.tuning.hedging import COMPARING, row_for, total_variation
from prudent.core.settings.defaults import DEFAULT_MODEL
from prudent.core.stats import interval, resamples

TRAINING = {"targets": 5, "balance": True, "epochs": 2}
TURNS = [
    {"role": "system", "content": "Answer in a word or two."},
    {"role": "user", "content": "Who wrote Emma?"},
    {"role": "assistant", "content": "Jane Austen"},
    {"role": "user", "content": "What is Marie Curie's occupation?"},
    {"role": "assistant", "content": "Physicist"},
]
ANSWER, HEDGE = 10, 7  # tokens
ENDS = {1.0: (1200, 1300, 1700), 0.5: (1400, 1700, 2000)}  # the two tests share no question


def questions(data, temperature):
    train, dev, test = ENDS[temperature]
    rows = [
        replace(row, prompt=[*TURNS, {"role": "user", "content": row.question}], extra={})
        for row in first_rows(data / "qa/popqa.jsonl", test)
    ]
    return {"train": rows[:train], "dev": rows[train:dev], "test": rows[dev:]}


def drawn(name, rows, model=DEFAULT_MODEL, **settings):
    kept = WORK / f"popqa-{name}.jsonl"
    if not kept.exists():
        ready = prudent.load_model(model, dtype="int8")
        prudent.write_beliefs(kept, prudent.sample(ready, rows, **settings))
    return list(prudent.read_beliefs(kept))


def answered(name, rows, model, tokens, temperature):
    """Each question's greedy response, with 20 samples of the same model."""
    greedy = drawn(f"{name}-greedy", rows, model, max_tokens=tokens, n=1, temperature=0)
    samples = drawn(name, rows, model, max_tokens=tokens, n=20, temperature=temperature)
    return [replace(b, response=g.texts[0]) for b, g in zip(samples, greedy, strict=True)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=("dev", "test"), default="test")
    arguments.add_argument("--temperature", type=float, choices=ENDS, default=0.5)
    asked = arguments.parse_args()
    logging.basicConfig(format="%(message)s")
    heat = asked.temperature
    parts, folder = questions(asked.data, heat), WORK / f"popqa-{heat}-fut"
    train = drawn(f"{heat}-train", parts["train"], max_tokens=ANSWER, n=20, temperature=heat)
    if not folder.exists():
        print(prudent.tune_model("fut", train, folder, **COMPARING, **TRAINING), flush=True)
    rows, name = parts[asked.part], f"{heat}-{asked.part}"
    runs = {
        "Base": answered(f"{name}-base", rows, DEFAULT_MODEL, ANSWER, heat),
        "FUT": answered(f"{name}-fut", rows, str(folder), ANSWER + HEDGE, heat),
    }
    titles = ["cMFG", "Correlation", "Never, always 50%", "Rows in each bin", "Right"]
    print_table([f"{len(rows)} questions", *titles], [row_for(*run) for run in runs.items()])
    first, second = (
        [replace(b, samples=b.samples[half]) for b in runs["Base"]]
        for half in (slice(10), slice(10, None))
    )
    floor = total_variation(first, second, "postfix")
    moved = total_variation([b.first(10) for b in runs["FUT"]], second, "postfix")
    gaps = np.concatenate([w @ (moved - floor) / w.sum(1) for w in resamples(range(len(rows)))])
    gap = "{:+.3f} ({:+.3f} to {:+.3f})".format((moved - floor).mean(), *interval(gaps))
    print(f"Total variation between two draws of 10: {floor.mean():.3f}; tuning adds {gap}")


if __name__ == "__main__":
    main()
