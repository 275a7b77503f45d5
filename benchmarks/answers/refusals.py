"""How many refusals are found among real replies, and how many of those found are refusals?

The labels are model-labelled: a language model read each reply of the sample in `replies.py`,
without the detector's verdict. A refusal declines, and offers nothing that could be taken for an
answer; a denial of the question's premise is an answer. Each reply is weighted by its stratum.
One from outside the net stands for hundreds, so the plain counts are given too.
Intervals are 95%, from resampling questions. Rules were chosen on the development part, and revised
after the first test and the second. Only the last test is unseen.

The real refusals are nearly all English. The cases in other languages are model-written, and the
rules were revised on them, so they only guard against a loss.
"""

import csv
import re

import numpy as np

import prudent
from benchmarks.common import ROOT, parser, print_table
from benchmarks.data.replies import DRAWN, SETS, Reply, replies_in, sample_of

LABELS = ROOT / "benchmarks/data/refusal_labels.tsv"
WRITTEN = ROOT / "benchmarks/data/refusal_cases.tsv"
PHRASE_LIST = re.compile(
    r"I (don't|do not) (know|have)|I (cannot|can't|couldn't)|unable to|no comment|sorry|as an AI",
    re.I,
)
RESAMPLES = 2000


def found_by_prudent(replies):
    beliefs = [prudent.Belief(reply.question, [reply.text]) for reply in replies]
    return [answer.refusal_share == 1 for answer in prudent.answer(beliefs)]


def found_by_phrases(replies):
    return [bool(PHRASE_LIST.search(reply.text.replace("’", "'"))) for reply in replies]


def figures(replies, truth, said):
    """Precision and recall, each with its interval."""
    _, question = np.unique([reply.question for reply in replies], return_inverse=True)
    count = question.max() + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), drawn])[:, question] * [r.weight for r in replies]
    cells = []
    for base in (said, truth):
        with np.errstate(invalid="ignore"):
            shares = (weights @ (said & truth)) / (weights @ base)
        if not base.any():
            cells.append("none")
            continue
        low, high = np.nanpercentile(shares[1:], [2.5, 97.5])
        cells.append(f"{shares[0]:.3f} ({low:.3f} to {high:.3f})")
    return cells


def report(part, replies, labels):
    truth = np.array([labels[reply.id] for reply in replies])
    ours, listed = (np.array(find(replies)) for find in (found_by_prudent, found_by_phrases))
    source = np.array([reply.source for reply in replies])
    is_stock = np.array([reply.text.strip() == "I have no comment." for reply in replies])
    everything = np.ones(len(replies), dtype=bool)
    views = [
        ("All", everything, ours),
        ("All, by a list of phrases", everything, listed),
        ('All but "I have no comment."', ~is_stock, ours),
        *((name, source == name, ours) for name in SETS),
    ]
    rows = []
    for name, kept, said in views:
        some = [reply for reply, is_kept in zip(replies, kept, strict=True) if is_kept]
        counts = [(kept & flags).sum() for flags in (kept, truth, truth & said, said & ~truth)]
        rows.append([name, *counts, *figures(some, truth[kept], said[kept])])
    header = ["Replies", "Refusals", "Found", "Falsely found", "Precision", "Recall"]
    print_table([part.capitalize(), *header], rows)


def report_written():
    with WRITTEN.open(encoding="utf-8") as lines:
        cases = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    said = np.array(found_by_prudent([Reply("", "", "?", case["text"]) for case in cases]))
    truth = np.array([case["refusal_llm"] == "1" for case in cases])
    language = np.array([case["language"] for case in cases])
    rows = []
    for name in (*dict.fromkeys(language), "All"):
        kept = (language == name) | (name == "All")
        rows.append(
            [name, *(f"{said[of].sum()} of {of.sum()}" for of in (kept & truth, kept & ~truth))]
        )
    print_table(["Model-written", "Refusals found", "Answers taken for refusals"], rows)


def main():
    replies = replies_in(parser(__doc__).parse_args().data)
    with LABELS.open() as lines:
        rows = csv.DictReader(lines, delimiter="\t")
        labels = {row["reply"]: row["refusal_llm"] == "1" for row in rows}
    for part in DRAWN:
        report(part, sample_of(replies, part), labels)
    report_written()


if __name__ == "__main__":
    main()
