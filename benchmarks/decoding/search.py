"""MBR against greedy and beam search on t5-small, and what people thought of MBR's picks.

Outputs are scored against all references; a utility is no fair judge of its own picks.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import sacrebleu

import prudent
from benchmarks.common import first_rows, parser, print_table, require
from benchmarks.data import metric_data
from benchmarks.data.translations import ASKING, MODEL, drawn
from prudent.core.settings.defaults import TRANSLATION_DEFAULTS
from prudent.core.stats import interval, resamples

RATED = {
    "dev": ("mqm2020-news.en-de", "mqm2020-news.zh-en"),
    "test": ("mqm2021-news.zh-en", "mqm2021-ted.en-de", "mqm2021-ted.zh-en", "da2021-news.ru-en"),
}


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


def chrf_counts(texts, beliefs):
    references = [*zip(*(belief.references for belief in beliefs), strict=True)]
    return np.array(sacrebleu.CHRF()._extract_corpus_statistics(texts, references))


def corpus_chrf(sums):
    precision, recall = ((sums[:, 2::3] / sums[:, side::3]).mean(1) for side in (0, 1))
    return 500 * precision * recall / (4 * precision + recall)


def best_scores(form, texts, beliefs):
    """Of each text, against its nearest reference."""
    utility, pairs = prudent.utility(form), zip(texts, beliefs, strict=True)
    return np.array([utility.matrix([text], belief.references).max() for text, belief in pairs])


def on_t5(data, count, part):
    """The three kinds of output are drawn apart, and joined as `sample --lp` joins them."""
    n, epsilon, width = TRANSLATION_DEFAULTS.values()
    greedy = drawn(data, count, "greedy", part, temperature=0, n=1)
    beams = drawn(data, count, "beam", part, beam=True, n=width)
    pools = drawn(data, count, f"epsilon-{n}", part, n=n, epsilon=epsilon)
    joined = [
        replace(pool, candidates=[*dict.fromkeys(one.texts + beam.texts + pool.texts)])
        for one, beam, pool in zip(greedy, beams, pools, strict=True)
    ]
    usual = prudent.sample(MODEL, pools[0].question, ASKING, lp="en-de")
    require(usual.candidates == joined[0].candidates, "`lp` gives other candidates")
    outputs = {"Greedy": greedy, f"Beam of {width}": beams, "One sample": pools}
    outputs = {name: [belief.texts[0] for belief in own] for name, own in outputs.items()}
    for name, beliefs, settings in [
        ("MBR as `--lp` has it", joined, {"lp": "en-de"}),
        ("The same, among samples alone", pools, {"lp": "en-de"}),
        ("MBR by chrF", joined, {}),
        ("MBR by BLEU", joined, {"utility": "bleu"}),
    ]:
        outputs[name] = [decision.text for decision in prudent.decide(beliefs, **settings)]
    weights = np.vstack([np.ones(len(pools)), *resamples(range(len(pools)))])
    for title, counts, score in [
        ("BLEU", bleu_counts, corpus_bleu),
        ("chrF", chrf_counts, corpus_chrf),
        ("100 less TER", partial(best_scores, "ter"), lambda sums: sums / len(pools)),
        ("BERTScore", partial(best_scores, "bertscore"), lambda sums: 100 * sums / len(pools)),
    ]:
        found = {name: score(weights @ counts(texts, pools)) for name, texts in outputs.items()}
        searches = found["Greedy"], found[f"Beam of {width}"]
        rows = [
            [name, f"{own[0]:.1f}", *(paired(own - search) for search in searches)]
            for name, own in found.items()
        ]
        print_table([f"{len(pools)} sources", title, "Less greedy, 95%", "Less beam"], rows)
    masses = np.exp([belief.samples[0].logprob for belief in beams])
    figures = np.median(masses), np.mean(masses < 0.01)
    print("The mode's probability: median {:.2%}; under 1% for {:.0%}\n".format(*figures))


def by_people(data):
    """The choice is among the eight outputs that were rated; all twenty vote."""
    scores = {}
    utilities = {"chrF": "chrf", "BLEU": "bleu"}
    utilities["a metric trained on MQM 2020"] = f"comet:{metric_data.default_on_mqm(data)[1]}"
    utilities = {name: {"utility": prudent.utility(form)} for name, form in utilities.items()}
    utilities["`--lp`"] = {"lp": "en-de"}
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
            for name, settings in utilities.items():
                pick = prudent.decide(among, **settings).text
                found[f"MBR by {name}"] = np.mean([s for t, s, _ in rated if t == pick])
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
    names = ["A random output", *(f"MBR by {name}" for name in utilities), best, "The best output"]
    table = [[n, f"{means[n][0]:.2f}", paired(means[n] - means[names[0]])] for n in names]
    print_table([f"{count} sources", "MQM", "Less a random output, 95%"], table)


def among_systems(data, name):
    """Every system's translation of a source is a sample, and people scored them all."""
    by_source = defaultdict(list)
    for path in sorted(data.glob(f"mt/{name}.*")):
        for segment in prudent.read_segments(path):
            by_source[segment.doc, segment.src].append(segment)
    pools = [pool for pool in by_source.values() if len(pool) > 2]
    beliefs = [prudent.Belief(pool[0].src, [one.mt for one in pool]) for pool in pools]
    weights = np.vstack([np.ones(len(pools)), *resamples([pool[0].doc for pool in pools])])
    row = [name, len(pools)]
    for settings in ({"lp": pools[0][0].lp}, {}, {"utility": "bleu"}):
        gains = [
            np.mean([one.score for one in pool if one.mt == decision.text])
            - np.mean([one.score for one in pool])
            for pool, decision in zip(pools, prudent.decide(beliefs, **settings), strict=True)
        ]
        row.append(paired(weights @ gains / weights.sum(1)))
    return row


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=("dev", "test"), default="test")
    arguments.add_argument("--only", choices=("t5", "people", "systems"))
    options = arguments.parse_args()
    if options.only in (None, "systems"):
        rows = [among_systems(options.data, name) for name in RATED[options.part]]
        print_table(["Less a random output", "Sources", "`--lp`", "chrF", "BLEU"], rows)
    if options.only in (None, "people"):
        by_people(options.data)
    if options.only in (None, "t5"):
        on_t5(options.data, 150, options.part)


if __name__ == "__main__":
    main()
