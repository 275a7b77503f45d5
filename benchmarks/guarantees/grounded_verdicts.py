"""Can `check` be certified on RAGTruth with no request at all, and how many replies then go out?

Only the sources of the test half are read, each with six answers. Answers to one source are not
independent, so one of each source fits or certifies. As the sources are few, they are also split
afresh many times, and a failed calibration then counts as a coverage of 0.
"""

import logging
import time

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import RAGTRUTH, ragtruth
from prudent.api.arguments import pipeline_for
from prudent.core.settings.studies import Counting, Target
from prudent.core.stats import digest
from prudent.study.calibrate import calibrate, prepare
from prudent.study.counting import outcomes_of
from prudent.study.labels import LabelSource
from prudent.study.observing import observe_all
from prudent.study.replies import ReplyObserver

TARGET = Target(risk=0.2)


def replies(data, sources):
    return [
        prudent.Belief(
            source.get("prompt"),
            id=f"{task} {source['id']} {number}",
            context=source["context"],
            response=answer["text"],
            correct=bool(answer["faithful_human"]),
            extra={"source": f"{task} {source['id']}"},
        )
        for task in RAGTRUTH
        for source in ragtruth(data, task, development=False)[:sources]
        for number, answer in enumerate(source["answers"])
    ]


def outcome(rows, split):
    """Coverage and risk on all six answers to the certifying sources, or None for a failure."""
    order = np.random.default_rng(split).permutation(len(rows))
    dealt = [rows[place]._replace(group=digest(rows[place].group, str(split))) for place in order]
    some = [*{row.group: row for row in dealt}.values()]
    try:
        certifier, pool, groups = prepare(some, (), TARGET, min_gain=prudent.Policy.min_gain)
    except prudent.InputError:  # too few rows
        return None
    if (threshold := certifier.thresholds(groups)[""]) is None:
        return None
    sources = {row.group for row in pool.reported()}
    held = [row for row in dealt if row.group in sources]
    passes = outcomes_of(certifier.calibrator, held).confidence >= threshold
    return passes.mean(), np.array([not row.correct for row in held])[passes].mean()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--meaning", default="auto")
    arguments.add_argument("--reader", default="auto")
    arguments.add_argument("--sources", type=int, help="read only so many of each task")
    arguments.add_argument("--splits", type=int, default=100)
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    pipeline = pipeline_for("check", {"n": 0, "meaning": options.meaning, "reader": options.reader})
    observer = ReplyObserver(pipeline=pipeline, labelling=LabelSource(), group="source")
    start = time.process_time()
    observed = observe_all(observer, replies(options.data, options.sources))
    rows, seconds = observed.observations, time.process_time() - start
    print(
        f"{len(rows)} answers to {len({row.group for row in rows})} sources, of which "
        f"{np.mean([not row.correct for row in rows]):.1%} are unfaithful. "
        f"Each took {seconds / len(rows):.2f} CPU s.\n"
    )
    try:
        print(f"The policy {calibrate(observed, TARGET, Counting(unit='question')).calibration}.\n")
    except prudent.InputError as error:
        print(f"On the split that calibrate makes, {error}.\n")
    found = [own for split in range(options.splits) if (own := outcome(rows, split))]
    shares = len(found) / options.splits, sum(own[0] for own in found) / options.splits
    print_table(
        ["Splits that certify", "Mean coverage", "Where certified", "Unfaithful of those let out"],
        [[f"{share:.1%}" for share in (*shares, *(np.mean(found, 0) if found else ()))]],
    )


if __name__ == "__main__":
    main()
