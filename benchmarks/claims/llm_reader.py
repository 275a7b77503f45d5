"""How well does `--reader llm` tell good replies from bad ones, beside the local reader?

The rows are some labelled support replies, and the answers to the first sources of RAGTruth's QA
task, in the half that nothing is fitted on: whole sources, in the file's order, until there are 100
answers. Each result is saved as it comes, so a run can be stopped and taken up again. Without
--base-url the figures are printed for the rows that are saved so far.
"""

import json
import logging
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

import prudent
from benchmarks.common import WORK, parser, print_table, timed
from benchmarks.data.claim_data import ragtruth, with_interval
from prudent.core.measures import ranking_measures

ANSWERS = 100


class Recording:
    """A model that keeps the replies to the last row."""

    def __init__(self, model):
        self.model, self.origin, self.replies = model, model.origin, []

    def draw(self, draws, sampling):
        drawn = self.model.draw(draws, sampling)
        self.replies += [sample.text for samples in drawn for sample in samples]
        return drawn


def cases(options):
    """Each is the name of its set, its group for resampling, its belief, and whether it is good."""
    if options.support:
        for row in map(json.loads, options.support.read_text("utf-8").splitlines()):
            asked = {name: row[name] for name in ("id", "response", "context")}
            yield (
                "Support replies",
                row["id"],
                prudent.Belief(row["prompt"], **asked),
                row["correct"],
            )
    count = 0
    for row in ragtruth(options.data, "qa", development=False):
        for number, answer in enumerate(row["answers"] if count < ANSWERS else ()):
            asked = {"id": f"{row['id']}/{number}", "context": row["context"]}
            belief = prudent.Belief(row["prompt"], response=answer["text"], **asked)
            yield "RAGTruth QA", row["id"], belief, answer["faithful_human"]
        count += len(row["answers"])


def scored(belief, reader, model=None):
    pipeline = prudent.Pipeline(prudent.Policy(reader=reader), model)
    [row] = pipeline.quantify([belief], "groundedness")
    value, note = row.scores["groundedness"]
    claims = [[claim.text, claim.verdict, claim.support] for claim in row.claims]
    return {"id": belief.id, "score": 1 if value is None else value, "note": note, "claims": claims}


def saved_in(path):
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {row["id"]: row for row in map(json.loads, lines)}


def ask(options):
    served = prudent.load_model(options.model, base_url=options.base_url, timeout=7200)
    done = saved_in(options.saved)
    for _, _, belief, _ in cases(options):
        if belief.id not in done:
            model = Recording(served)
            seconds, row = timed(lambda belief=belief, model=model: scored(belief, "llm", model))
            with options.saved.open("a", encoding="utf-8") as saved:
                print(json.dumps(row | {"replies": model.replies, "seconds": seconds}), file=saved)


def figures(rows, groups, is_good):
    scores = np.array([row["score"] for row in rows])
    auroc = with_interval(lambda w: ranking_measures(scores, ~is_good, w)["auroc"], groups)
    doubted = scores < 0.5
    return (
        auroc,
        f"{(doubted != is_good).mean():.0%}",
        f"{doubted[~is_good].sum()} of {(~is_good).sum()}",
        f"{doubted[is_good].sum()} of {is_good.sum()}",
        f"{f1_score(~is_good, doubted):.2f}",
    )


def report(options):
    done, quality, faults = saved_in(options.saved), [], []
    every = list(cases(options))
    for name in dict.fromkeys(case[0] for case in every):
        own = [case[1:] for case in every if case[0] == name]
        if not (finished := [case for case in own if case[1].id in done]):
            continue
        groups, beliefs, is_good = zip(*finished, strict=True)
        rows, title = (
            [done[belief.id] for belief in beliefs],
            f"{name}, {len(beliefs)} of {len(own)}",
        )
        local = [scored(belief, "local") for belief in beliefs]
        quality.append((title, "`llm`", *figures(rows, groups, np.array(is_good))))
        quality.append(("", "`local`", *figures(local, groups, np.array(is_good))))
        counts = [
            sum(words in (row["note"] or "") for row in rows)
            for words in ("no verdict", "no real quotation")
        ]
        faults.append((title, sum(len(row["replies"]) for row in rows), *counts))
    measures = ["AUROC", "Right at 0.5", "Bad ones doubted", "Good ones doubted", "F1 at 0.5"]
    print_table(["Rows", "Reader", *measures], quality)
    print_table(["Rows", "Requests", "With a missing verdict", "With a false quotation"], faults)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--support", type=Path, help="replies with `context` and `correct`")
    arguments.add_argument("--base-url", help="where the model is served")
    arguments.add_argument("--model", default="SmolLM3-3B")
    arguments.add_argument("--saved", type=Path, default=WORK / "llm_reader.jsonl")
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    if options.base_url:
        ask(options)
    report(options)


if __name__ == "__main__":
    main()
