"""The support replies that our reader learns from and is tested on.

All of them are model-written and model-labelled. `reader/README.md` describes the files.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "reader"
CHOICE = re.compile(r"\[\[(.*?)\]\]")


class Sentence(NamedTuple):
    """`kind` is +, -, ~ or !. `needs` names the documents that a supported one rests on."""

    kind: str
    needs: list
    written: str
    needs_tool: bool

    def variants(self):
        """Yield the right text with no span, and then each wrong one with its wrong span."""
        parts = CHOICE.split(self.written)
        choices = [part.split("|") if place % 2 else [part] for place, part in enumerate(parts)]
        right = [own[0] for own in choices]
        yield "".join(right), None, False
        for place, own in enumerate(choices):
            for wrong in own[1:]:
                before = "".join(right[:place])
                text = before + wrong + "".join(right[place + 1 :])
                span = (len(before), len(before) + len(wrong)) if wrong else (0, len(text))
                yield text, span, bool(own[0])


class Turn(NamedTuple):
    question: str
    tools: list
    sentences: list


class Scenario(NamedTuple):
    domain: str
    language: str
    documents: list
    turns: list


def scenarios(folder=FOLDER):
    found = []
    for path in sorted(folder.glob("support-*.txt")):
        for line in path.read_text("utf-8").splitlines():
            head, _, rest = line.replace("\\n", "\n").strip().partition(" ")
            if head == "@":
                found.append(Scenario(*(part.strip() for part in rest.split("|")), [], []))
            elif head == "D:":
                found[-1].documents.append(rest)
            elif head == "Q:":
                found[-1].turns.append(Turn(rest, [], []))
            elif head == "T:":
                found[-1].turns[-1].tools.append(rest.partition(" ")[::2])
            elif head:
                needs = [int(number) - 1 for number in re.findall(r"\d+", head)]
                sentence = Sentence(head[0], needs, rest.strip(), "t" in head)
                found[-1].turns[-1].sentences.append(sentence)
    return found


def held_out(part, folder=FOLDER):
    """Return the replies of domains that nothing learned from: `development` or `test`."""
    lines = (folder / f"{part}.jsonl").read_text("utf-8").splitlines()
    return [
        reply
        | {"domain": own["domain"], "context": [own["documents"][i] for i in reply["documents"]]}
        for own in map(json.loads, lines)
        for reply in own["replies"]
    ]
