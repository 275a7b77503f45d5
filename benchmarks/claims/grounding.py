"""Does `groundedness` find the answers, and the spans, that people found unfaithful to a context?

Half of RAGTruth's contexts are for development. Those of them that the reader did not learn from
give the threshold for F1, and every figure is of the other half.
 An answer with no claims has nothing unfaithful, and counts as fully grounded.
"""

import logging
from functools import cache

import numpy as np
from sklearn.metrics import balanced_accuracy_score, f1_score

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import RAGTRUTH, ragtruth, rows_of, with_interval
from benchmarks.data.reader_examples import is_for_calibration
from prudent.claims.placing import cut_of
from prudent.core.measures import ranking_measures
from prudent.readers.rules import LEXICAL

WAYS = {"Prudent": {}, "`--meaning lexical`": {"meaning": "lexical"}}


def scored(rows, way):
    beliefs = [
        prudent.Belief(row.get("prompt"), response=answer["text"], context=row["context"])
        for row in rows
        for answer in row["answers"]
    ]
    found = prudent.Pipeline(prudent.Policy().replace(**way)).quantify(beliefs, "groundedness")
    values = [own.scores["groundedness"].value for own in found]
    return np.array([1 if value is None else value for value in values]), found


def answers_of(rows):
    return [answer for row in rows for answer in row["answers"]]


def unfaithful(rows):
    return np.array([not answer["faithful_human"] for answer in answers_of(rows)])


def groups_of(rows):
    return [row["id"] for row in rows for _ in row["answers"]]


def marked(length, spans):
    flags = np.zeros(length, dtype=bool)
    for start, end, *_ in spans:
        flags[start:end] = True
    return flags


def span_figures(rows, found):
    """By character, as Niu and others (2024) count. Where no words are named, a claim is whole."""
    theirs, ours = [], []
    for answer, own in zip(answers_of(rows), found, strict=True):
        shift = answer["text"].index(own.response)
        words = ((c, c.doubted or c.text) for c in own.claims if c.verdict != "supported")
        starts = ((shift + c.start + c.text.index(part), part) for c, part in words)
        doubted = [(start, start + len(part)) for start, part in starts]
        ours.append(marked(len(answer["text"]), doubted))
        theirs.append(marked(len(answer["text"]), answer["spans_human"]))
    theirs, ours = np.concatenate(theirs), np.concatenate(ours)
    both = (theirs & ours).sum()
    return both / ours.sum(), both / theirs.sum(), 2 * both / (ours.sum() + theirs.sum())


@cache
def threshold_for(data, name):
    rows = [row for task in RAGTRUTH for row in ragtruth(data, task, development=True)]
    rows = [row for row in rows if is_for_calibration(row)]
    values, wrong = scored(rows, WAYS[name])[0], unfaithful(rows)
    return max(np.arange(0.05, 1, 0.05), key=lambda least: f1_score(wrong, values < least))


def on_ragtruth(options):
    parts = [ragtruth(options.data, task, development=False) for task in RAGTRUTH]
    rows = [row for part in parts for row in part]
    tasks = np.repeat(RAGTRUTH, [len(answers_of(part)) for part in parts])
    wrong, groups, table = unfaithful(rows), groups_of(rows), []
    for name, way in WAYS.items():
        values, found = scored(rows, way)

        def auroc(weights, among=RAGTRUTH, values=values):
            own = (tasks == task for task in among)
            each = [ranking_measures(values[i], wrong[i], weights[:, i])["auroc"] for i in own]
            return np.mean(each, axis=0)

        each = [f"{auroc(np.ones((1, len(wrong))), [task])[0]:.3f}" for task in RAGTRUTH]
        least = threshold_for(options.data, name)
        f1 = f"{f1_score(wrong, values < least):.3f}, below {least:.2f}"
        spans = ", ".join(f"{figure:.3f}" for figure in span_figures(rows, found))
        doubted = np.array([any(c.verdict != "supported" for c in own.claims) for own in found])
        alarms = ", ".join(f"{doubted[~wrong & (tasks == task)].mean():.0%}" for task in RAGTRUTH)
        table.append((name, *each, with_interval(auroc, groups), f1, spans, alarms))
    measures = ["Mean AUROC", "Answer F1", "Span P, R, F1", "Faithful answers with a doubted claim"]
    print_table([f"RAGTruth, {len(wrong)} answers", *RAGTRUTH, *measures], table)


def on_faithbench(options):
    """An answer is unfaithful if its worst label is Unwanted or Questionable."""
    rows = rows_of(options.data, "grounded/faithbench")
    wrong = np.array(
        [a["worst_label_human"] in ("Unwanted", "Questionable") for a in answers_of(rows)]
    )

    def figures(name):
        values = scored(rows, WAYS[name])[0]
        auroc = with_interval(
            lambda w: ranking_measures(values, wrong, w)["auroc"], groups_of(rows)
        )
        flagged = values < threshold_for(options.data, name)
        return auroc, f"{balanced_accuracy_score(wrong, flagged):.3f}"

    header = [f"FaithBench, {len(wrong)} answers", "AUROC", "Balanced accuracy"]
    print_table(header, [(name, *figures(name)) for name in WAYS])


def on_mushroom(options):
    """It has neither samples nor contexts, so only the cutting into claims can be measured."""
    by_language = {}
    for row in rows_of(options.data, "verbose/mushroom"):
        length, spans = len(row["answer"]), [c.span for c in cut_of(row["answer"], LEXICAL).claims]
        theirs = marked(length, row["spans_human"])
        ranked = sorted(spans, key=lambda span: -theirs[slice(*span)].mean())

        def overlap(spans, theirs=theirs):
            ours = marked(len(theirs), spans)
            return (ours & theirs).sum() / either if (either := (ours | theirs).sum()) else 1

        best = max(overlap(ranked[:count]) for count in range(len(ranked) + 1))
        inside = theirs[marked(length, spans)].sum() / theirs.sum() if theirs.any() else np.nan
        for language in {row["lang"], "all"}:
            by_language.setdefault(language, []).append(
                (inside, overlap([(0, length)]), overlap(spans), best)
            )
    header = [
        "Mu-SHROOM",
        "Marked text that is in a claim",
        "IoU: all text",
        "All claims",
        "The best claims",
    ]
    print_table(
        header, [(name, *np.nanmean(by_language[name], axis=0).round(3)) for name in ("en", "all")]
    )


PARTS = {"ragtruth": on_ragtruth, "faithbench": on_faithbench, "mushroom": on_mushroom}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    options = arguments.parse_args()
    logging.getLogger("prudent").setLevel(logging.ERROR)
    for name in options.only:
        PARTS[name](options)


if __name__ == "__main__":
    main()
