"""How well does `--reader llm` tell good replies from bad ones?

The rows are some labelled support replies, and the answers to the first sources of RAGTruth's QA
task, in the half that nothing is fitted on: whole sources, in the file's order, until there are 100
answers. The model's verdict on each claim is saved as it comes, so a run can be stopped and taken
up again. Without --base-url no request is sent, and the figures are for the rows saved so far.
"""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from sklearn.metrics import f1_score

import prudent
from benchmarks.common import WORK, parser, print_table
from benchmarks.data.claim_data import ragtruth, with_interval
from prudent.core.measures import ranking_measures
from prudent.readers import quoting

ANSWERS = 100
SLOTS = 4


class Case(NamedTuple):
    kind: str
    source: str
    belief: prudent.Belief
    is_good: bool


class Recording:
    """A model that keeps its replies."""

    def __init__(self, model):
        self.model, self.origin, self.replies = model, model.origin, []

    def draw(self, draws, sampling):
        drawn = self.model.draw(draws, sampling)
        self.replies += [sample.text for samples in drawn for sample in samples]
        return drawn


class Remembering(prudent.Reader):
    """Asks the judge, if there is one, and otherwise gives the verdicts that it was handed."""

    signature = "remembering"

    def __init__(self, verdicts, judge=None):
        self.verdicts, self.judge, self.asked = verdicts, judge, []

    def verifies(self, documents, question, claims):
        if self.judge:
            found = quoting.check_claims(self.judge, documents, question, claims)
            self.verdicts.update(zip(claims, found, strict=True))
        found = [prudent.ClaimVerdict(*self.verdicts.get(claim, ())) for claim in claims]
        self.asked += found
        return found


def cases(options):
    if options.support:
        for row in map(json.loads, options.support.read_text("utf-8").splitlines()):
            belief = prudent.Belief(**{n: row[n] for n in ("prompt", "id", "response", "context")})
            yield Case("Support replies", row["id"], belief, row["correct"])
    count = 0
    for row in ragtruth(options.data, "qa", development=False):
        for number, answer in enumerate(row["answers"] if count < ANSWERS else ()):
            asked = {"id": f"{row['id']}/{number}", "context": row["context"]}
            belief = prudent.Belief(row["prompt"], response=answer["text"], **asked)
            yield Case("RAGTruth QA", row["id"], belief, answer["faithful_human"])
        count += len(row["answers"])


def groundedness(belief, reader):
    [row] = prudent.Pipeline(prudent.Policy(reader=reader)).quantify([belief], "groundedness")
    value = row.scores["groundedness"].value
    return 1 if value is None else value


def checked(belief, reader):
    """Return the confidence of `check`, with saved verdicts in place of its one request."""

    def no_model(messages):
        raise AssertionError("no request is sent")

    asked = {"context": belief.context, "n": 0, "judge_model": no_model}
    with patch.object(quoting, "check_claims", lambda _, *about: reader.verifies(*about)):
        return prudent.check(None, belief.prompt, belief.response, **asked).confidence or 0


def saved_in(path):
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return {row["id"]: row["verdicts"] for row in map(json.loads, lines)}


def ask(options):
    served = prudent.load_model(options.model, base_url=options.base_url, timeout=7200)
    done = saved_in(options.saved)

    def ask_in_turn(of_one_source):
        """One source's answers follow each other, so that its documents are read once."""
        for case in of_one_source:
            tools = prudent.Pipeline(prudent.Policy(), model := Recording(served)).tools()
            groundedness(case.belief, reader := Remembering({}, tools.judge()))
            row = {"id": case.belief.id, "verdicts": reader.verdicts, "replies": model.replies}
            with options.saved.open("a", encoding="utf-8") as saved:
                saved.write(json.dumps(row) + "\n")

    left = (case for case in cases(options) if case.belief.id not in done)
    with ThreadPoolExecutor(SLOTS) as pool:
        list(pool.map(ask_in_turn, [[*own] for _, own in groupby(left, lambda c: c.source)]))


def figures(scores, rows):
    scores, is_good = np.array(scores), np.array([case.is_good for case in rows])
    sources, doubted = [case.source for case in rows], scores < 0.5
    return (
        with_interval(lambda w: ranking_measures(scores, ~is_good, w)["auroc"], sources),
        f"{(doubted != is_good).mean():.0%}",
        f"{doubted[~is_good].sum()} of {(~is_good).sum()}",
        f"{doubted[is_good].sum()} of {is_good.sum()}",
        f"{f1_score(~is_good, doubted):.2f}",
    )


def report(options):
    done, quality, faults = saved_in(options.saved), [], []
    ways = {"`llm`": groundedness}
    if options.local:
        ways |= {"`local`": lambda belief, _: groundedness(belief, "local"), "`auto`": checked}
    finished = (case for case in cases(options) if case.belief.id in done)
    for kind, rows in ((kind, [*own]) for kind, own in groupby(finished, lambda c: c.kind)):
        for name, way in ways.items():
            readers = [Remembering(done[case.belief.id]) for case in rows]
            scores = [way(case.belief, own) for case, own in zip(rows, readers, strict=True)]
            quality.append((f"{kind}, {len(rows)}", name, *figures(scores, rows)))
            if asked := [found for reader in readers for found in reader.asked]:
                missing = sum(not found.verdict for found in asked)
                misquoted = sum(bool(found.verdict and found.note) for found in asked)
                requests = sum(bool(reader.asked) for reader in readers)
                faults.append((kind, name, requests, len(asked), missing, misquoted))
    measures = ["AUROC", "Right at 0.5", "Bad ones doubted", "Good ones doubted", "F1 at 0.5"]
    print_table(["Rows", "Reader", *measures], quality)
    print_table(["Rows", "Reader", "Requests", "Claims", "With no verdict", "Misquoted"], faults)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--support", type=Path, help="replies with `context` and `correct`")
    arguments.add_argument("--base-url", help="where the model is served")
    arguments.add_argument("--model", default="SmolLM3-3B")
    arguments.add_argument("--saved", type=Path, default=WORK / "llm_reader.jsonl")
    arguments.add_argument(
        "--local", action="store_true", help="add the local reader, and the two as `check` has them"
    )
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    if options.base_url:
        ask(options)
    report(options)


if __name__ == "__main__":
    main()
