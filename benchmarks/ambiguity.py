"""Does `ask --clarify` spot ambiguous questions? Abg-CoQA's against a seeded sample of CoQA's."""

import random

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from prudent.compare.judges.lm import LmJudge
from prudent.core.identity import ModelSpec
from prudent.core.settings.defaults import DEFAULT_AMBIGUITY_THRESHOLD, DEFAULT_MODEL
from prudent.core.stats.bootstrap import interval, resamples
from prudent.core.stats.measures import ranking_measures
from prudent.policy.clarifying import ambiguity


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=DEFAULT_MODEL)
    arguments.add_argument("--base-url")
    arguments.add_argument("--dtype")
    options = arguments.parse_args()
    ambiguous = list(prudent.read_beliefs(options.data / "qa/abgcoqa_ambiguous.jsonl"))
    plain = list(prudent.read_beliefs(options.data / "qa/coqa.jsonl.gz"))
    beliefs = ambiguous + random.Random(0).sample(plain, len(ambiguous))
    is_ambiguous = np.arange(len(beliefs)) < len(ambiguous)

    chances = ambiguity(
        beliefs,
        LmJudge(ModelSpec(name=options.model, base_url=options.base_url, dtype=options.dtype)),
    )
    shortness = -np.array([len(belief.question) for belief in beliefs], dtype=float)
    weights = np.vstack([np.ones(len(beliefs)), *resamples(range(len(beliefs)))])
    rows = []
    for name, score in {options.model: chances, "A short question": shortness}.items():
        auroc = ranking_measures(-score, is_ambiguous, weights)["auroc"]
        rows.append([name, f"{auroc[0]:.3f}", "{:.3f} to {:.3f}".format(*interval(auroc[1:]))])
    print_table([f"{len(ambiguous)} of each kind", "AUROC", "95%"], rows)
    asks = chances > DEFAULT_AMBIGUITY_THRESHOLD
    shares = asks[is_ambiguous].mean(), asks[~is_ambiguous].mean()
    print("Asks back: {:.0%} of the ambiguous, {:.0%} of the others".format(*shares))


if __name__ == "__main__":
    main()
