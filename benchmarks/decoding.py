"""MBR against greedy and beam search on t5-small, and what people thought of MBR's picks.

MBR chooses by chrF and is scored by BLEU, against all references.
"""

import numpy as np
import sacrebleu

import prudent
from benchmarks.common import first_rows, parser, print_table
from benchmarks.translations import drawn
from prudent.core.stats.bootstrap import interval, resamples
from prudent.core.text import is_copy


def bleu_counts(texts, beliefs):
    found = [
        sacrebleu.corpus_bleu([t], [[r] for r in b.references])
        for t, b in zip(texts, beliefs, strict=True)
    ]
    return np.array([[*one.counts, *one.totals, one.sys_len, one.ref_len] for one in found])


def corpus_bleu(sums):
    brevity = np.exp(np.minimum(0, 1 - sums[:, 9] / sums[:, 8]))
    return 100 * brevity * np.exp(np.log(sums[:, :4] / sums[:, 4:8]).mean(1))


def paired(values):
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(values[0], *interval(values[1:]))


def on_t5(data, count, n):
    beams = drawn(data, count, "beam", beam=True, n=5)
    pools = drawn(data, count, f"epsilon-{n}", n=n, epsilon=0.02)
    outputs = {
        "Greedy": [b.texts[0] for b in drawn(data, count, "greedy", temperature=0, n=1)],
        "Beam of 5 (the mode)": [belief.texts[0] for belief in beams],
        f"MBR of {n}, epsilon 0.02": [decision.text for decision in prudent.decide(pools)],
        "One of those samples": [belief.texts[0] for belief in pools],
    }
    weights = np.vstack([np.ones(count), *resamples(range(count))])
    bleu = {
        name: corpus_bleu(weights @ bleu_counts(texts, pools)) for name, texts in outputs.items()
    }
    table = []
    for name, texts in outputs.items():
        empty = np.mean([not text.strip() for text in texts])
        copied = np.mean([is_copy(b.question, text) for b, text in zip(pools, texts, strict=True)])
        table.append(
            [
                name,
                f"{bleu[name][0]:.1f}",
                paired(bleu[name] - bleu["Greedy"]),
                f"{empty:.1%}",
                f"{copied:.1%}",
            ]
        )
    print_table([f"{count} sources", "BLEU", "Less greedy, 95%", "Empty", "Copied"], table)
    masses = np.exp([belief.samples[0].logprob for belief in beams])
    figures = np.median(masses), np.mean(masses < 0.01)
    print("The mode's probability: median {:.2%}; under 1% for {:.0%}\n".format(*figures))


def by_people(data):
    """The choice is among the eight outputs that were rated; all twenty vote."""
    scores = {}
    for belief in first_rows(data / "mt/pools-wmt21.en-de.jsonl.gz", None):
        rated = [
            (t, s, name)
            for t, s, name in zip(
                belief.texts,
                belief.extra.get("sample_scores") or (),
                belief.extra["systems"],
                strict=False,
            )
            if s is not None
        ]
        if rated:
            texts, mqm, systems = zip(*rated, strict=True)
            among = prudent.Belief(belief.prompt, belief.texts, candidates=texts)
            found = {"A random output": np.mean(mqm), "The best output": max(mqm)}
            for utility in ("chrf", "bleu"):
                pick = prudent.decide(among, utility=utility).text
                found[f"MBR, {utility}"] = np.mean([s for t, s, _ in rated if t == pick])
            for name, value in (
                found | {f"System {s}": v for s, v in zip(systems, mqm, strict=True)}
            ).items():
                scores.setdefault(name, []).append(value)
    count = len(scores["A random output"])
    weights = np.vstack([np.ones(count), *resamples(range(count))]) / count
    means = {name: weights @ values for name, values in scores.items()}
    best = max(
        (name for name in means if name.startswith("System")), key=lambda name: means[name][0]
    )
    names = ["A random output", "MBR, chrf", "MBR, bleu", best, "The best output"]
    table = [[n, f"{means[n][0]:.2f}", paired(means[n] - means[names[0]])] for n in names]
    print_table([f"{count} sources", "MQM", "Less a random output, 95%"], table)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sources", type=int, default=150)
    arguments.add_argument("-n", type=int, default=32)
    options = arguments.parse_args()
    by_people(options.data)
    on_t5(options.data, options.sources, options.n)


if __name__ == "__main__":
    main()
