"""How much certified coverage does `check` keep when it stops early, beside UQLM at the same cost?

A row's first sample is the reply, and the next ten are the fresh samples. The stored sets have no
model behind them, so there is no review. A third of the questions are for development, and chose
the defaults; every reported figure is of the others. Each set is split into fitting and certifying
questions many times, and a failed calibration counts as a coverage of 0.
"""

import hashlib
import json
import logging
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np

import prudent
from benchmarks.common import WORK, parser, peer_program, print_table
from benchmarks.data.questions import NQ, TRIVIA, stored
from prudent.core.settings.studies import Target
from prudent.core.stats import digest
from prudent.study.calibrate import prepare
from prudent.study.counting import outcomes_of
from prudent.study.labels import LabelSource
from prudent.study.observing import observe_all
from prudent.study.replies import ReplyObserver

MOST, RISKS, SCORE = 10, (0.1, 0.2, 0.3, 0.4), "consensus"  # the name only gives a peer's direction
GAINS, COUNTS = (0.02, 0.01, 0.006, 0.002), (1, 2, 3, 5, 10)
NLI = "cross-encoder/nli-deberta-v3-xsmall"
COLOURS = ("#0969da", "#54aeff", "#cf222e", "#bf8700", "#8250df", "#1a7f37", "#57606a")


def replies(data, name, *, development):
    return [
        replace(belief, response=belief.texts[0], samples=belief.samples[1:])
        for belief in stored(data, name, 1 + MOST)
        if (hashlib.sha256(belief.question.encode()).digest()[0] % 3 == 0) == development
        and belief.texts[0].strip()
    ]


def observed(beliefs, judge):
    pipeline = prudent.Pipeline(prudent.Policy(meaning="overlap"))
    observer = ReplyObserver(pipeline=pipeline, labelling=LabelSource(judge))
    return observe_all(observer, beliefs).observations


def certified(rows, splits, min_gain=None):
    """Coverage and mean samples on the certifying rows, as [risks, splits, 2]. NaN is a failure."""
    found = np.full((len(RISKS), splits, 2), np.nan)
    for split in range(splits):
        dealt = [row._replace(group=digest(row.group, str(split))) for row in rows]
        how = Target(risk=max(RISKS)), "question"
        certifier, pool, groups = prepare(dealt, [SCORE], *how, min_gain=min_gain)
        fit, held = certifier.calibrator, pool.reported()
        for place, risk in enumerate(RISKS):
            if (threshold := replace(certifier, risk=risk).thresholds(groups)[""]) is not None:
                drawn = [fit.stopped_at(r.scores, threshold).drawn for r in held] if min_gain else 0
                passes = outcomes_of(fit, held).confidence >= threshold
                found[place, split] = passes.mean(), np.mean(drawn)
    return found


def scored_by(rows, values):
    pairs = zip(rows, values, strict=True)
    return [row._replace(scores={SCORE: value}) for row, value in pairs]


def uqlm_scores(sets):
    """For each set, UQLM's scores by scorer and count. They are kept, as they take minutes."""
    asked = {n: [[b.response, *b.texts] for b in beliefs] for n, beliefs in sets.items()}
    given = json.dumps({"nli_model": NLI, "sets": asked})
    if not (kept := WORK / f"verdicts-uqlm-{digest(given)}.json").exists():
        script = Path(__file__).parents[1] / "peers/verdicts_peer.py"
        subprocess.run(
            [peer_program("uqlm", "python"), script, kept], input=given, text=True, check=True
        )
    return json.loads(kept.read_text())


def plot(lines, path):
    """Coverage against samples, one line for each method."""
    top = np.ceil(max(y for points in lines.values() for _, y in points) * 20) / 20

    def at(samples, coverage):
        return 60 + 48 * samples, 300 - 280 * coverage / top

    def text(x, y, words, anchor="middle", colour="#000"):
        return (
            f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
        )

    marks = ['<rect width="600" height="350" fill="#fff"/>']
    for samples in range(MOST + 1):
        x, _ = at(samples, 0)
        marks += [f'<path d="M{x} 20V300" stroke="#eee"/>', text(x, 316, samples)]
    for coverage in np.arange(0, top + 0.01, 0.05):
        _, y = at(0, coverage)
        marks.append(f'<path d="M60 {y:.0f}H540" stroke="#eee"/>')
        marks.append(text(54, y + 4, f"{coverage:.0%}", "end"))
    for place, ((name, points), colour) in enumerate(zip(lines.items(), COLOURS, strict=False)):
        spots = [at(*point) for point in points]
        line = " ".join(f"{x:.0f},{y:.0f}" for x, y in spots)
        marks.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        marks += [f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="{colour}"/>' for x, y in spots]
        marks.append(text(330, 195 + 16 * place, name, "start", colour))
    marks.append(
        text(300, 340, "Extra samples for each reply (across), and certified coverage (up)")
    )
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 600 350">'
    font = '<g font-family="sans-serif" font-size="12">'
    path.write_text("\n".join([opening, font, *marks, "</g></svg>\n"]))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--development", action="store_true")
    arguments.add_argument("--splits", type=int, default=10)
    arguments.add_argument("--judge", default="exact")
    arguments.add_argument("--no-peers", action="store_true")
    arguments.add_argument("--plot", type=Path, default=Path("docs/benchmarks/verdicts.svg"))
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    sets = {n: replies(options.data, n, development=options.development) for n in NQ + TRIVIA}
    rows = {name: observed(beliefs, options.judge) for name, beliefs in sets.items()}

    def measured(changed, min_gain=None):
        """[sets, risks, splits, coverage and samples]"""
        return np.array([certified(changed(name), options.splits, min_gain) for name in rows])

    found = {("Prudent, stopping", gain): measured(rows.get, gain) for gain in GAINS}
    for count in COUNTS:
        found["Prudent, a fixed number", count] = measured(
            lambda n, k=count: scored_by(rows[n], [r.scores.get(f"agreeing {k}") for r in rows[n]])
        )
    peers = {} if options.no_peers else uqlm_scores(sets)
    for key in next(iter(peers.values()), ()):
        scorer, count = key.split()
        found[f"UQLM {scorer}", int(count)] = measured(
            lambda n, k=key: scored_by(rows[n], peers[n][k])
        )

    ten = np.nan_to_num(found["Prudent, a fixed number", MOST][..., 0])
    table, lines = [], {}
    for (method, setting), own in found.items():
        coverage = np.nan_to_num(own[..., 0])
        samples = np.nanmean(own[..., 1]) if "stopping" in method else setting
        each = [f"{share:.1%}" for share in coverage.mean((0, 2))]
        kept = coverage.mean((0, 1)) / ten.mean()
        spread = (coverage - ten).mean((0, 1)).std(ddof=1) / ten.mean() / np.sqrt(options.splits)
        table.append(
            [method, setting, f"{samples:.2f}", *each, f"{kept.mean():.1%} ± {spread:.1%}"]
        )
        lines.setdefault(method, []).append((samples, coverage.mean()))
    risks = [f"Risk {risk}" for risk in RISKS]
    print_table(["Method", "`min_gain` or count", "Samples", *risks, "Of ten samples'"], table)
    usual = found["Prudent, stopping", prudent.Policy.min_gain]
    print_table(
        ["Set", "Rows", "Samples", "Coverage", "With ten"],
        (
            [
                name,
                len(rows[name]),
                f"{np.nanmean(own[..., 1]):.2f}",
                f"{np.nan_to_num(own[..., 0]).mean():.1%}",
                f"{full.mean():.1%}",
            ]
            for name, own, full in zip(rows, usual, ten, strict=True)
        ),
    )
    plot(lines, options.plot)


if __name__ == "__main__":
    main()
