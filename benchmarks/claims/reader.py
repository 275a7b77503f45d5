"""How well does `check` read replies against their documents, with no flags and no request?

Nothing was fitted or chosen on these rows. Intervals are 95%, from resampling them.
"""

import logging
import time
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import rows_of, with_interval
from benchmarks.data.support_replies import held_out
from prudent.core.measures import ranking_measures


class Row(NamedTuple):
    prompt: str | None
    context: object
    response: str
    is_right: bool
    samples: tuple = ()


def support_replies(part):
    return [
        Row(row["prompt"], row["context"], row["response"], row["correct"], row["samples"])
        for row in held_out(part)
    ]


def memerag(data, languages):
    """An answer is right if people found all of its sentences supported."""
    found = []
    for row in rows_of(data, "grounded/memerag"):
        labels = {sentence["label_human"] for sentence in row["sentences"]}
        if row["lang"] in languages and "Challenging to determine" not in labels:
            found.append(Row(row["prompt"], row["context"], row["answer"], labels == {"Supported"}))
    return found


def wice(data):
    """A claim that is partly supported counts as wrong, as in LLM-AggreFact."""
    rows = [row for row in rows_of(data, "grounded/wice") if row["split"] == "test"]
    return [Row(None, r["context"], r["answer"], r["label_human"] == "supported") for r in rows]


def checked(row, **settings):
    return prudent.check(None, row.prompt, row.response, context=row.context, n=0, **settings)


def hedged(row, **settings):
    belief = prudent.Belief(row.prompt, row.samples, response=row.response, context=row.context)
    return prudent.hedge(belief, **settings)


def grounded(row, **settings):
    belief = prudent.Belief(row.prompt, response=row.response, context=row.context)
    [found] = prudent.Pipeline(prudent.Policy().replace(**settings)).quantify(
        [belief], "groundedness"
    )
    return SimpleNamespace(confidence=found.scores["groundedness"].value)


def figures(rows, answers):
    """A reply with no confidence has no claim to doubt, so it counts as let through."""
    values = np.array([1 if own.confidence is None else own.confidence for own in answers])
    wrong = np.array([not row.is_right for row in rows])
    auroc = with_interval(lambda w: ranking_measures(values, wrong, w)["auroc"], range(len(rows)))
    return len(rows), auroc, f"{np.mean((values < 0.5) == wrong):.0%}"


BY_REPLY = [("check", checked), ("hedge", hedged)]
OTHERS = ("de", "es", "fr", "hi")


def main():
    arguments = parser(__doc__)
    sets = {
        "support": lambda data: support_replies("test"),
        "support-development": lambda data: support_replies("development"),
        "memerag": partial(memerag, languages=("en", *OTHERS)),
        "memerag-english": partial(memerag, languages=("en",)),
        "memerag-others": partial(memerag, languages=OTHERS),
        "wice": wice,
    }
    arguments.add_argument(
        "--only",
        choices=sets,
        nargs="+",
        default=[name for name in sets if "development" not in name],
    )
    arguments.add_argument("--meaning", default="auto", help="overlap uses no model")
    options = arguments.parse_args()
    logging.getLogger("prudent").setLevel(logging.ERROR)
    table = []
    for name in options.only:
        rows = sets[name](options.data)
        for verb, way in BY_REPLY if rows[0].samples else [("groundedness", grounded)]:
            start = time.process_time()
            answers = [way(row, meaning=options.meaning) for row in rows]
            seconds = (time.process_time() - start) / len(rows)
            table.append((f"{name}, `{verb}`", *figures(rows, answers), f"{seconds:.2f}"))
    print_table(["Set", "Replies", "AUROC", "Right at 0.5", "CPU seconds a reply"], table)


if __name__ == "__main__":
    main()
