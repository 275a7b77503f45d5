"""Can `check` be certified on RAGTruth with no request at all, and how many replies then go out?

Only the sources of the test half are read. Two thirds of those calibrate, and the rest audit the
certificate. The six answers to a source are one family, so only one of them counts.
"""

import logging
import time

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import RAGTRUTH, ragtruth
from prudent.core.stats import digest

RISK = 0.2


def replies_to(source, task, most):
    """The answers in an order that ignores their model, so that the first is a random one."""
    answers = sorted(source["answers"], key=lambda answer: digest(answer["text"]))[:most]
    return [
        prudent.Belief(
            source.get("prompt"),
            id=f"{task} {source['id']} {number}",
            context=source["context"],
            response=answer["text"],
            correct=bool(answer["faithful_human"]),
            extra={"source": f"{task} {source['id']}", "task": task},
        )
        for number, answer in enumerate(answers)
    ]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--meaning", default="auto")
    arguments.add_argument("--answers", type=int, default=1, help="to read for each source")
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    calibrating, fresh = parts = [], []
    for task in RAGTRUTH:
        for source in ragtruth(options.data, task, development=False):
            is_fresh = int(digest("audit", str(source["id"])), 16) % 3 == 0
            parts[is_fresh].extend(replies_to(source, task, options.answers))
    wrong = sum(not row.correct for row in calibrating) / len(calibrating)
    print(f"{len(calibrating)} replies calibrate, of which {wrong:.1%} are unfaithful.")
    how = {"group": "source", "unit": "question", "meaning": options.meaning}
    try:
        policy = prudent.calibrate(calibrating, response="response", risk=RISK, n=0, **how)
    except prudent.UnreachableError as error:
        raise SystemExit(str(error)) from None
    print(f"The policy {policy.calibration}.\n")
    start = time.process_time()
    found = [
        prudent.check(
            None,
            row.prompt or "Answer from the documents.",
            row.response,
            context=row.context,
            policy=policy,
        )
        for row in fresh
    ]
    seconds = (time.process_time() - start) / len(fresh)

    def line(name, tasks):
        own = [(r, a) for r, a in zip(fresh, found, strict=True) if r.extra["task"] in tasks]
        passed = [row.correct for row, answer in own if not answer.abstained]
        risk = f"{passed.count(False) / len(passed):.1%}" if passed else ""
        shares = [len(passed), sum(a.certified for _, a in own)]
        return name, len(own), *(f"{count / len(own):.1%}" for count in shares), risk

    lines = [line(task, [task]) for task in RAGTRUTH] + [line("All", RAGTRUTH)]
    print_table(
        ["Fresh sources", "Replies", "Go out", "Certified", "Unfaithful of those out"], lines
    )
    print(f"{sum(a.usage.requests for a in found)} requests, and {seconds:.2f} CPU s a reply.")


if __name__ == "__main__":
    main()
