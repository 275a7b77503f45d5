"""Samples of t5-small's English-to-German translations, drawn once and kept."""

from dataclasses import replace

import prudent
from benchmarks.common import WORK, first_rows

MODEL = "google-t5/t5-small"
ASKING = prudent.Sampling(template="translate English to German: {prompt}", max_tokens=96)
LONGEST = 25  # words, to keep the run short


def sources(data, count, part="dev"):
    """The defaults were chosen on 150 of them, and the test part is all the others."""
    rows = first_rows(data / "mt/pools-wmt21.en-de.jsonl.gz", None)
    short = [replace(b, samples=(), extra={}) for b in rows if len(b.question.split()) <= LONGEST]
    some = short[:: len(short) // count][:count]
    return some if part == "dev" else [belief for belief in short if belief not in some]


def drawn(data, count, name, part="dev", **settings):
    kept = WORK / f"t5-{name}-{count}-{part}.jsonl"
    if not kept.exists():
        model, prompts = prudent.load_model(MODEL), sources(data, count, part)
        prudent.write_beliefs(kept, prudent.sample(model, prompts, ASKING, **settings))
    return list(prudent.read_beliefs(kept))
