"""The prompts and beliefs of the tuning benchmarks, drawn once and kept."""

from dataclasses import replace
from functools import cache

import prudent
from benchmarks.common import WORK, first_rows, timed

MODEL = "google/flan-t5-small"
ASKING = prudent.Sampling(template="{context}\n\nQuestion: {prompt}\nAnswer:", max_tokens=16, n=20)
REPLYING = prudent.Sampling(
    template="{context}\n{prompt}\nWhat is a good reply?", max_tokens=32, epsilon=0.02, n=32
)
CLOSED_BOOK = ("popqa", "nq_open", "triviaqa")


def questions(data):
    """To train on, and to test on. No SQuAD passage is in both."""
    squad = [b for b in first_rows(data / "qa/squad.jsonl", None) if len(b.context) < 1200]
    held_out = set(
        sorted({b.context for b in squad})[::5] + sorted({b.context for b in squad})[1::5]
    )
    parts = {"train": [], "test": []}
    for belief in squad:
        part = "test" if belief.context in held_out else "train"
        parts[part].append(replace(belief, extra={"set": "squad"}))
    for name in CLOSED_BOOK:
        rows = [replace(b, extra={"set": name}) for b in first_rows(data / f"qa/{name}.jsonl", 100)]
        parts["train"] += rows[:50]
        parts["test"] += rows[50:]
    return parts


def dialogues(data):
    rows = [replace(b, extra={}) for b in first_rows(data / "qa/dailydialog_multiref.jsonl", None)]
    return {"train": rows[:500], "dev": rows[500:557], "test": rows[557:]}


@cache
def loaded(model):
    return prudent.load_model(model)


def drawn(name, prompts, sampling, model=MODEL, **settings):
    kept = WORK / f"tuning-{name}.jsonl"
    if not kept.exists():
        ready = loaded(model)
        seconds, beliefs = timed(lambda: prudent.sample(ready, prompts, sampling, **settings))
        prudent.write_beliefs(kept, beliefs)
        kept.with_suffix(".seconds").write_text(f"{seconds:.2f}")
    return list(prudent.read_beliefs(kept))


def seconds_to_draw(name):
    return float((WORK / f"tuning-{name}.seconds").read_text())
