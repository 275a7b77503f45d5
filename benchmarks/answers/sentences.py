"""Does `quantify`'s default predict errors in answers that are whole sentences?

Each row's stored answer is scored against its first 10 samples. Only rows that nothing was chosen
on are used. NLI alone and the peers' estimators that need NLI are dear, so they get the
first rows of each set, beside the default on the same ones. A peer's best estimator is picked in
hindsight, on the same rows.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

import prudent
from benchmarks.common import ROOT, WORK, parser, peer_program, print_table
from benchmarks.data.questions import gap
from prudent.core.measures import ranking_measures
from prudent.core.stats import digest, is_for_fitting, resamples
from prudent.judges.matching import contains

ENGLISH_NLI = "cross-encoder/nli-deberta-v3-xsmall"
MULTILINGUAL_NLI = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
WARM_UP = prudent.Belief("Who?", ["It was Ada, " * 5, "It was Bo, " * 5], response="Al")
PEERS = ("lm-polygraph", "uqlm")
RELEASE_ROWS = (60, 60, 100, 25)
PEER_ROWS = (0, 0, 25, 0)  # by NLI, a Japanese row costs a peer over a minute


def stored_label(belief):
    return belief.extra["answer_correct"]


def holds_gold(belief):
    return any(contains(belief.extra["answer"], gold) for gold in belief.references)


def both_annotators(belief):
    return all(belief.extra["votes"])


SETS = {
    "qa/gen_nq_gpt-3.5.jsonl": (stored_label, ENGLISH_NLI),
    "qa/gen_hotpotqa_gpt-3.5.jsonl": (stored_label, ENGLISH_NLI),
    "verbose/nq_mistral-7b-instruct.jsonl.gz": (holds_gold, ENGLISH_NLI),
    "verbose/jaqket_ja_rinna-3.6b.jsonl.gz": (both_annotators, MULTILINGUAL_NLI),
}


class Row(NamedTuple):
    belief: prudent.Belief
    wrong: bool
    nli_model: str
    source: str

    @property
    def key(self):
        return digest(self.nli_model, self.belief.response, *self.belief.texts)


def held_out_rows(data, name):
    is_right, nli_model = SETS[name]
    return [
        Row(replace(belief, response=belief.extra["answer"]), not is_right(belief), nli_model, name)
        for belief in prudent.read_beliefs(data / name, n=10)
        if not is_for_fitting(digest(belief.prompt))
    ]


def confidence(belief, settings):
    """A row that is refused, as too long for the NLI model, ranks last."""
    try:
        return prudent.quantify(belief, **settings)
    except prudent.InputError as error:
        print(f"{belief.id}: {error}", file=sys.stderr)
        return -1


def timed_scores(rows, **settings):
    """Each row's confidence and CPU seconds. A made-up row goes first, and is not timed."""
    if rows:
        confidence(WARM_UP, settings)
    for row in rows:
        start = time.process_time()
        yield confidence(row.belief, settings), time.process_time() - start


def kept(path):
    """Scores that take minutes and never change are added to a file, a row at a time."""
    path.touch()
    return {row["key"]: row["scores"] for row in map(json.loads, path.read_text().splitlines())}


def lacking(path, sets):
    known = kept(path)
    return [row for row in chain(*zip_longest(*sets)) if row and row.key not in known]


def plain_nli_scores(sets):
    path = WORK / "sentences-nli-plain.jsonl"
    missing = lacking(path, sets)
    for row, scores in zip(
        missing, timed_scores(missing, extract="none", meaning="nli-plain"), strict=True
    ):
        with path.open("a") as file:
            print(json.dumps({"key": row.key, "scores": scores}), file=file)
    known = kept(path)
    return [np.array([known[row.key] for row in rows]) for rows in sets]


def peer_scores(peer, sets, with_nli):
    """For each estimator and set, [rows, (confidence, CPU seconds)]. Scores are kept on disk."""
    path = WORK / f"sentences-{peer}{'-nli' * with_nli}.jsonl"
    if missing := lacking(path, sets):
        script = ROOT / "benchmarks/peers/sentences_peer.py"
        command = [peer_program(peer, "python"), "-P", script, peer, path]
        tasks = "\n".join(as_task(row, with_nli) for row in missing)
        subprocess.run(command, input=tasks, text=True, check=True)
    scores = kept(path)
    return {
        name: [np.array([scores[row.key][name] for row in rows]) for rows in sets]
        for name in scores[sets[0][0].key]
    }


def as_task(row, with_nli):
    belief = row.belief
    texts = {"prompt": belief.prompt, "response": belief.response, "samples": belief.texts}
    return json.dumps({"key": row.key, "nli_model": row.nli_model, "with_nli": with_nli, **texts})


def aurocs(sets, scores):
    """[sets, as measured and then in each resample]."""
    found = []
    for rows, scored in zip(sets, scores, strict=True):
        weights = np.vstack([np.ones(len(rows)), *resamples([row.key for row in rows])])
        wrong = np.array([row.wrong for row in rows])
        found.append(ranking_measures(scored[:, 0].round(9), wrong, weights)["auroc"])
    return np.array(found)


def report(title, sets, methods):
    found = {name: aurocs(sets, scores) for name, scores in methods.items()}
    ours = next(iter(found.values()))
    lines = [
        [
            name,
            *(f"{auroc:.3f}" for auroc in [*found[name][:, 0], found[name][:, 0].mean()]),
            "" if found[name] is ours else gap(found[name], ours),
            f"{np.mean([scored[:, 1].mean() for scored in scores]):.4f}",
        ]
        for name, scores in methods.items()
    ]
    names = [f"{Path(rows[0].source).name.split('.json')[0]} ({len(rows)})" for rows in sets]
    print_table([title, *names, "Mean", "Less the default, 95%", "CPU seconds a row"], lines)


def first_of_each(sets, counts):
    return [rows[:count] for rows, count in zip(sets, counts, strict=True) if count]


def best_of_peers(sets, with_nli):
    found = {}
    for peer in PEERS:
        estimators = peer_scores(peer, sets, with_nli)
        best = max(estimators, key=lambda name: aurocs(sets, estimators[name])[:, 0].mean())
        among = f"{len(estimators)}{'' if with_nli else ' without NLI'}"
        found[f"{peer}, best of {among}: {best}"] = estimators[best]
    return found


def main():
    arguments = parser(__doc__)
    counts = {"type": int, "nargs": len(SETS), "help": "of each set"}
    arguments.add_argument("--release-rows", default=RELEASE_ROWS, **counts)
    arguments.add_argument("--peer-rows", default=PEER_ROWS, **counts)
    options = arguments.parse_args()
    os.environ["PRUDENT_CACHE"] = "off"
    sets = [held_out_rows(options.data, name) for name in SETS]
    ours = [np.array([*timed_scores(rows)]) for rows in sets]
    report("Held-out rows", sets, {"default": ours} | best_of_peers(sets, with_nli=False))
    for counts, with_peers in ((options.release_rows, False), (options.peer_rows, True)):
        if some := first_of_each(sets, counts):
            found = {"default": first_of_each(ours, counts), "nli-plain": plain_nli_scores(some)}
            peers = best_of_peers(some, with_nli=True) if with_peers else {}
            report("The first of them", some, found | peers)


if __name__ == "__main__":
    main()
