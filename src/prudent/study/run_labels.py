"""Agents' runs as a queue to mark, and a sheet's marks as their labels.

Whole tasks are offered in random order, since the runs of one task fail together.
"""

import json
from collections.abc import Mapping, Sequence

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.studies import DEFAULT_DELTA
from prudent.core.stats import digest
from prudent.guarantees.forecast import answers_needed
from prudent.guarantees.thresholds import fewest_answers
from prudent.policy.runs import Run
from prudent.study.marks import LabellingItem, LabellingProgress, LabellingQueue, Mark
from prudent.study.queues import rough_progress, shown_turns
from prudent.study.runs import tasks_for
from prudent.transcripts.steps import read_transcript

MARKED = "marks"
"""The field in which `with_run_marks` puts each run's mark."""


def run_queue(runs: Sequence[Run]) -> LabellingQueue:
    """Return the queue of runs that still have their `messages`."""
    by_key = {_key_of(run): run for run in runs}
    items = [_item(key, by_key[key]) for key in sorted(by_key)]

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        """Count the tasks without reading their marks, so that stopping spoils no certificate."""
        left = {_task_in(key) for key in by_key if key not in given}
        done = len({*map(_task_in, by_key)} - left)
        least = tasks_for(fewest_answers(risk, DEFAULT_DELTA))
        usual = tasks_for(answers_needed(risk, DEFAULT_DELTA, risk / 2))
        return rough_progress(done, least, usual, len(left), "marked tasks")

    return LabellingQueue("run", items, outlook)


def with_run_marks(runs: Sequence[Run], marks: Mapping[str, Mark]) -> list[Run]:
    """Return the runs down to the last task that is wholly marked. A gap above it has no label."""
    given = {key: mark.correct for key, mark in marks.items() if mark.correct is not None}
    keys = [*map(_key_of, runs)]
    whole = {*map(_task_in, keys)} - {_task_in(key) for key in keys if key not in given}
    if not whole:
        raise InputError(
            "no task of these runs is wholly marked; give the file and the `group` that the sheet "
            "was made from"
        )
    last = max(whole)
    marked = [
        run._replace(row=run.row._replace(others={**run.row.others, MARKED: given.get(key)}))
        for run, key in zip(runs, keys, strict=True)
        if _task_in(key) <= last
    ]
    if left_out := len(runs) - len(marked):
        warn_once(f"{left_out:,} runs below the sheet's last wholly marked task are left out")
    return marked


def _item(key: str, run: Run) -> LabellingItem:
    turns = read_transcript(run.row.messages).turns
    has_reply = bool(turns) and turns[-1].role == "assistant"
    shown = shown_turns(turns)
    reply = shown.pop()[1] if has_reply else ""
    cells = {
        "correct": "",
        "response": reply,
        "prompt": "\n".join(f"{heading}: {text}" for heading, text in shown),
        "id": str(run.row.id),
        "key": key,
    }
    doubts = [
        (f"The call to {step.tool}" if step.tool else "The ending", doubt)
        for step in run.steps
        for doubt in step.doubts
    ]
    asked = [own for own in shown if own[0] == "User"][:1]
    return LabellingItem(cells, asked, ("The agent's last reply", reply), shown, lambda: doubts)


def _key_of(run: Run) -> str:
    task = digest("label", run.opening if run.task is None else run.task)
    said = json.dumps(run.row.messages, sort_keys=True, default=str)
    return f"k{task}-{digest(str(run.row.id), said)[:8]}"


def _task_in(key: str) -> str:
    return key.partition("-")[0]
