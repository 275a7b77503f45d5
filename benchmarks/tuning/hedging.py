"""Hedging at run time, by a probe, and tuned into the model, on questions that it never saw."""

import json
import logging
from collections import Counter
from dataclasses import replace

import numpy as np

import prudent
from benchmarks.common import SMALL_MODEL, WORK, fast_dtype, parser, print_table
from benchmarks.data import tuning_data as kept
from prudent.core.stats import interval, resamples
from prudent.hedging.decisiveness import core_of, read_hedge
from prudent.hedging.scales import SCALES
from prudent.text.normalise import normalise

STYLES = ("postfix", "numerical", "interweave")
COMPARING = {"meaning": "lexical", "scale": "fut"}
TRAINING = {
    "freeze_encoder": True,
    "bf16": fast_dtype() == "bfloat16",
    "learning_rate": 1.5e-3,
    "batch_size": 4,
    "epochs": 2,
}
LONGER = {"max_tokens": 28}
GREEDY = {"n": 1, "temperature": 0}
PROMPTED = "If you are not sure of your answer, say so in words.\n\n" + kept.ASKING.template


def tuned(style, train):
    folder = WORK / f"fut-{style}"
    if not folder.exists():
        rewriting = {
            "judge_model": prudent.load_model(SMALL_MODEL, dtype=fast_dtype()),
            "targets": 3,
        }
        settings = COMPARING | TRAINING | (rewriting if style == "interweave" else {})
        print(prudent.tune_model("fut", train, folder, hedge=style, balance=True, **settings))
    return str(folder)


def answered(name, test, model=kept.MODEL, **settings):
    """Each question's greedy response, with 20 samples of the same model."""
    greedy = kept.drawn(f"{name}-greedy", test, kept.ASKING, model, **settings | GREEDY)
    samples = kept.drawn(name, test, kept.ASKING, model, **settings)
    return [replace(b.first(20), response=g.texts[0]) for b, g in zip(samples, greedy, strict=True)]


def total_variation(first, second, style):
    """Between two draws' answers, for each question, with any hedge taken off."""

    def shares(belief):
        texts = [read_hedge(text, SCALES["fut"]).assertion for text in belief.texts]
        cores = [core_of(t, belief.question) for t in texts] if style == "interweave" else texts
        return Counter(map(normalise, cores))

    counts = [(shares(one), shares(other)) for one, other in zip(first, second, strict=True)]
    return np.array([(one - other).total() / one.total() for one, other in counts])


def spanned(value, span):
    if value is None:
        return "none"
    return f"{value:.2f}" + (" ({:.2f} to {:.2f})".format(*span) if span else "")


def row_for(name, beliefs):
    found = prudent.faithfulness(beliefs, **COMPARING)
    figures = [spanned(getattr(found, n), found.intervals.get(n)) for n in ("cmfg", "correlation")]
    constants = f"{found.never_hedge:.2f}, {found.always_half:.2f}"
    accuracy = f"{found.calibration['accuracy']:.1%}"
    return [name, *figures, constants, " ".join(map(str, found.bins)), accuracy]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--styles", nargs="*", default=STYLES)
    asked = arguments.parse_args()
    logging.basicConfig(format="%(message)s")
    parts = kept.questions(asked.data)
    train, test = kept.drawn("questions-train", parts["train"], kept.ASKING), parts["test"]
    models = {style: tuned(style, train) for style in asked.styles}
    runs = {
        f"FUT, {s}": answered(f"fut-{s}", test, folder, **LONGER) for s, folder in models.items()
    }
    base = answered("base", test, n=40)
    fresh = [replace(b, samples=b.samples[20:]) for b in kept.drawn("base", test, kept.ASKING)]

    def held_to_fresh(answers):
        return [replace(b, response=a.text) for b, a in zip(fresh, answers, strict=True)]

    if not (WORK / "probe").exists():
        print(prudent.tune_model("probe", train, WORK / "probe", targets=5, **COMPARING))
    probed = WORK / "probe-answers.json"
    if not probed.exists():
        model = prudent.load_model(WORK / "probe")
        answers = prudent.hedge(base, "postfix", model=model, quantifier="probe", **COMPARING)
        probed.write_text(json.dumps([answer.text for answer in answers]))
    runs = {
        "Base": base,
        "Prompted to hedge": answered("prompted", test, template=PROMPTED),
        "Run time, 20 samples": held_to_fresh(
            prudent.hedge(base, "postfix", quantifier="non-contradiction", **COMPARING)
        ),
        "Probe": [
            replace(b, response=t)
            for b, t in zip(fresh, json.loads(probed.read_text()), strict=True)
        ],
        **runs,
    }
    titles = ["cMFG", "Correlation", "Never, always 50%", "Rows in each bin", "Right"]
    print_table(["All questions", *titles], [row_for(*run) for run in runs.items()])
    for name in ("squad", *kept.CLOSED_BOOK):
        own = {run: [b for b in rows if b.extra["set"] == name] for run, rows in runs.items()}
        print_table([name, *titles], [row_for(*run) for run in own.items()])
    rows = []
    for style in models:
        floor = total_variation(base, fresh, style)
        moved = total_variation(runs[f"FUT, {style}"], fresh, style)
        drawn = np.concatenate(
            [w @ (moved - floor) / w.sum(1) for w in resamples(range(len(test)))]
        )
        gap = "{:+.3f} ({:+.3f} to {:+.3f})".format((moved - floor).mean(), *interval(drawn))
        rows.append([style, f"{moved.mean():.3f}", f"{floor.mean():.3f}", gap])
    print_table(["Style", "Total variation from base", "Resampling floor", "Gap"], rows)


if __name__ == "__main__":
    main()
