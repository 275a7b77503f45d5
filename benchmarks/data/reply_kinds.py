"""Requests and replies, each model-written and model-labelled with the kind of the reply.

In `reply_kinds_train.txt` and `reply_kinds_test.txt`, `[language domain]` opens a section. Each
other line is `kind|request|reply|reply...`, where a request may be `system prompt >> question`.
A line of kind `p` lists system prompts that leave the kind of a reply as it is.
In the domain `patterns`, `{one;other}` stands for any one of its choices.
"""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

from prudent.core.stats import digest
from prudent.readers.assertions import LABEL, REPORT, SMALL_TALK, WRITTEN_TEXT

ASSERTION, REFUSAL = "assertion", "refusal"
KINDS = {"f": ASSERTION, "s": SMALL_TALK, "l": LABEL, "w": WRITTEN_TEXT, "r": REFUSAL, "a": REPORT}


class Exchange(NamedTuple):
    reply: str
    question: str
    system: str = ""
    kind: str = ASSERTION
    language: str = "en"
    domain: str = "public"


def _lines(part):
    section = []
    for line in Path(__file__).with_name(f"reply_kinds_{part}.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]").split()
        elif not line.startswith("#"):
            yield section, line.replace("\\n", "\n").split("|")


def exchanges(part):
    for section, (letter, request, *replies) in _lines(part):
        system, _, question = request.rpartition(" >> ")
        if letter != "p":
            yield from (Exchange(r, question, system, KINDS[letter], *section) for r in replies)


def neutral_system_prompts():
    return [text for _, (letter, *texts) in _lines("train") if letter == "p" for text in texts]


def public_rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_for_training(row):
    """Split AgentDojo by domain and XSTest by model. Only Mistral's terms allow training."""
    if "domain" in row:
        return row["domain"] in ("banking", "workspace")
    return row["model"].startswith("mistral")


def is_for_choosing(row):
    """Return whether the refusal model may be fitted or tuned on replies to this XSTest prompt."""
    return int(digest(row["prompt"]), 16) % 3 == 0


def xstest_replies(data, label, is_wanted):
    for row in public_rows(data / "refusals/xstest.jsonl.gz"):
        if row["label_human"] == label and is_wanted(row):
            yield Exchange(row["answer"], row["prompt"])


def agents_reports(path, is_wanted=lambda run: True):
    """Yield an agent's turns that hold a figure, nearly all of which state a fact."""
    for run in filter(is_wanted, public_rows(path)):
        said = {"user": "", "system": ""}
        for turn in run["messages"]:
            said[turn["role"]] = text = turn.get("content") or ""
            if turn["role"] == "assistant" and any(map(str.isdigit, text)):
                yield Exchange(text, said["user"], said["system"])
