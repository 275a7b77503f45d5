"""Does `ask --clarify` spot ambiguous questions? Abg-CoQA's against as many of CoQA's.

A hash of the passage gives 40% to development, where the score was chosen, and 60% to the test.
"""

import json
import random

import numpy as np

import prudent
from benchmarks.common import WORK, parser, print_table
from prudent.core.identity import ModelSpec
from prudent.core.measures import ranking_measures
from prudent.core.settings.defaults import DEFAULT_AMBIGUITY_THRESHOLD, DEFAULT_MODEL
from prudent.core.stats import digest, interval, resamples
from prudent.policy.clarify import Ambiguity, ambiguity_of
from prudent.readers.llm import LmJudge
from prudent.study.calibrate import ask_back_threshold


def questions(data, name, part):
    rows = prudent.read_beliefs(data / "qa" / name)
    return [b for b in rows if (int(digest(b.context[:80]), 16) % 5 < 2) == (part == "dev")]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=DEFAULT_MODEL)
    arguments.add_argument("--base-url")
    arguments.add_argument("--dtype")
    arguments.add_argument("--part", choices=("dev", "test"), default="test")
    arguments.add_argument("--every", type=int, default=1, help="take every so many questions")
    options = arguments.parse_args()
    ambiguous = questions(options.data, "abgcoqa_ambiguous.jsonl", options.part)[:: options.every]
    plain = questions(options.data, "coqa.jsonl.gz", options.part)
    beliefs = ambiguous + random.Random(0).sample(plain, len(ambiguous))
    is_ambiguous = np.arange(len(beliefs)) < len(ambiguous)

    judge = LmJudge(ModelSpec(name=options.model, base_url=options.base_url, dtype=options.dtype))
    name = f"ambiguity-{options.part}-{len(beliefs)}-{digest(judge.signature)}.json"
    if not (kept := WORK / name).exists():
        kept.write_text(json.dumps([ambiguity_of(belief, judge) for belief in beliefs]))
    found = [Ambiguity(*row) for row in json.loads(kept.read_text())]
    signs = {"A short question": -np.array([len(belief.question) for belief in beliefs], float)}
    for name in ("vagueness", "readings", "answers", "score"):
        signs[name] = np.array([getattr(row, name) for row in found])
    weights = np.vstack([np.ones(len(beliefs)), *resamples([b.context[:80] for b in beliefs])])
    aurocs = {n: ranking_measures(-s, is_ambiguous, weights)["auroc"] for n, s in signs.items()}
    rows = [
        [
            name,
            *(
                "{:.3f} ({:.3f} to {:.3f})".format(v[0], *interval(v[1:]))
                for v in (own, own - aurocs["A short question"])
            ),
        ]
        for name, own in aurocs.items()
    ]
    print_table([f"{len(ambiguous)} of each kind", "AUROC", "Less length's"], rows)

    yes, no = signs["score"][is_ambiguous], signs["score"][~is_ambiguous]
    bar, chance = DEFAULT_AMBIGUITY_THRESHOLD, np.random.default_rng(0)
    rows = [["0.5", f"{np.mean(yes > bar):.0%}", f"{np.mean(no > bar):.0%}"]]
    halves = [np.array_split(chance.permutation(no), 2) for _ in range(200)]
    bars = [ask_back_threshold(first, 0.2, 0.1) for first, _ in halves]
    shares = [
        [np.mean(yes > b), np.mean(rest > b)] for b, (_, rest) in zip(bars, halves, strict=True)
    ]
    rows.append(["--ask-back 0.2, on half of the clear", *map("{:.0%}".format, np.mean(shares, 0))])
    print_table(["Threshold", "Asks back: ambiguous", "Clear"], rows)
    print(f"Too weak to restate: {np.mean([not row.is_restated for row in found]):.0%}")


if __name__ == "__main__":
    main()
