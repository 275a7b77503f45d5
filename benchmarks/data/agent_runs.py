"""The labelled runs of agents, split by task."""

import gzip
import json
from typing import NamedTuple

from prudent.core.stats import digest, is_for_fitting
from prudent.formats.runs import run_row
from prudent.policy.runs import Run

FILES = {
    "tau": "tau_airline_gpt-4o",
    "tau2": "tau2_airline_8models",
    "WorkBench": "workbench_2models",
    "AgentDojo": "agentdojo_13models",
}
DEVELOPMENT_SHARE = 0.6


class Labelled(NamedTuple):
    """`unit` stays on one side of every split: a template, or a task of both airline files."""

    data_set: str
    unit: str
    run: Run
    success: bool
    may_train: bool

    @property
    def is_development(self):
        """Whether the signals were chosen with this run in view."""
        return is_for_fitting(self.unit, DEVELOPMENT_SHARE)


def rows_of(data, name):
    with gzip.open(data / "agents" / f"{FILES[name]}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [*map(json.loads, file)]


def labelled_runs(data, listed_writes=True):
    found = []
    for name in FILES:
        for row in rows_of(data, name):
            shown = {"messages": row["messages"], "task": f"{name}/{row['task']}"}
            shown |= {"write_calls": row["write_calls"]} if listed_writes else {}
            run = Run.read(run_row(shown, row["id"], {}), "task")
            unit = digest(row.get("template", row["task"]))
            may_train = "grok" not in row["model"].lower()  # the source of those is unconfirmed
            found.append(Labelled(name, unit, run, row["success"], may_train))
    return found
