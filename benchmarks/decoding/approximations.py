"""Each cheaper rule against exact MBR with BERTScore, on pools of 256 samples from t5-small.

Regret is the loss in exact expected utility. The gain kept is measured from a random sample.
Every rule but coarse-to-fine needs each text encoded once, which is timed apart.
"""

from pathlib import Path

import numpy as np

import prudent
from benchmarks.common import parser, print_table, timed
from benchmarks.data.translations import drawn
from prudent.core.stats import interval, resamples

SAMPLES = 256
# A budget here is a share of the exact number of calls.
RULES = {
    "budget 1/10": ("mbr", {"budget": 1 / 10}),
    "budget 1/50": ("mbr", {"budget": 1 / 50}),
    "pruning": ("pruning", {}),
    "coarse-to-fine": ("coarse-to-fine", {}),
    "n-by-s": ("n-by-s", {}),
    "low-rank": ("low-rank", {}),
    "medoids": ("medoids", {}),
    # BERTScore has no average to score against, so these two choose by chrF.
    "aggregate (chrF)": ("aggregate", {"utility": "chrf"}),
    "centroids (chrF)": ("centroids", {"utility": "chrf"}),
}


def measure(belief, seeds):
    """Seconds to encode; and for each rule: share of calls, seconds, regret, gain, agreement."""
    encoding, _ = timed(lambda: prudent.utility("bertscore").matrix(belief.texts, belief.texts[:1]))
    seconds, exact = timed(lambda: prudent.decide(belief, utility="bertscore"))
    gain = exact.score - np.mean(exact.scores)
    found = {"exact": [1, seconds, 0, gain, 1]}
    for title, (rule, settings) in RULES.items():
        how = {"utility": "bertscore"} | settings
        if "budget" in how:
            how["budget"] = max(10, int(how["budget"] * exact.utility_calls))
        runs = []
        for seed in range(seeds):
            seconds, pick = timed(lambda: prudent.decide(belief, rule, seed=seed, **how))  # noqa: B023
            regret = exact.score - exact.scores[pick.index]
            share = pick.utility_calls / exact.utility_calls
            runs.append([share, seconds, regret, gain, pick.text == exact.text])
        found[title] = np.mean(runs, axis=0)
    return encoding, found


def plot(points, path):
    """Gain kept against share of calls, on a log scale."""
    floor = min(0.9, np.floor(min(kept for _, kept in points.values()) * 20 - 0.2) / 20)

    def at(share, kept):
        return 560 + 200 * np.log10(share), 20 + 280 * (1 - kept) / (1 - floor)

    def text(x, y, words, anchor="middle"):
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'

    marks = ['<rect width="640" height="350" fill="#fff"/>']
    for share in (0.01, 0.03, 0.1, 0.3, 1):
        x, _ = at(share, 1)
        marks += [f'<path d="M{x:.0f} 20V300" stroke="#ddd"/>', text(x, 316, f"{share:.0%}")]
    for kept in np.linspace(floor, 1, 6):
        _, y = at(1, kept)
        marks += [
            f'<path d="M60 {y:.0f}H560" stroke="#ddd"/>',
            text(54, y + 4, f"{kept:.0%}", "end"),
        ]
    for name, point in points.items():
        x, y = at(*point)
        marks.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="4" fill="#0969da"/>')
        marks.append(text(x + 7, y + 3, name, "start"))
    marks.append(
        text(310, 340, "Share of exact MBR's utility calls (across), and of its gain kept (up)")
    )
    marks.insert(0, '<g font-family="sans-serif" font-size="12">')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 350">'
    path.write_text("\n".join([opening, *marks, "</g></svg>\n"]))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--pools", type=int, default=12)
    arguments.add_argument("--seeds", type=int, default=5)
    arguments.add_argument("--plot", type=Path, default=Path("docs/benchmarks/approximations.svg"))
    options = arguments.parse_args()
    beliefs = drawn(options.data, options.pools, "ancestral", n=SAMPLES)
    prudent.decide(prudent.Belief("", ["warm", "up", "now"]), "centroids", centroids=2)
    prudent.utility("bertscore").matrix(["warm"], ["up"])
    encodings, pools = zip(*(measure(belief, options.seeds) for belief in beliefs), strict=True)
    weights = np.vstack([np.ones(len(pools)), *resamples(range(len(pools)))])
    table, points = [], {}
    for title in pools[0]:
        share, seconds, regret, gain, agrees = np.array([pool[title] for pool in pools]).T
        kept = 1 - (weights @ regret) / (weights @ gain)
        points[title] = share.mean(), kept[0]
        span = "{:.1%} to {:.1%}".format(*interval(kept[1:]))
        figures = f"{share.mean():.1%}", f"{seconds.mean():.2f}", f"{regret.mean():.5f}"
        table.append([title, *figures, f"{kept[0]:.1%} ({span})", f"{agrees.mean():.0%}"])
    print_table(["Rule", "Calls", "Seconds", "Regret", "Gain kept, 95%", "Same pick"], table)
    distinct = np.mean([len(set(belief.texts)) for belief in beliefs])
    print(
        f"Encoding: {np.mean(encodings):.1f} s a pool, of {distinct:.0f} distinct texts on average"
    )
    plot(points, options.plot)


if __name__ == "__main__":
    main()
