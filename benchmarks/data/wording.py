"""Sentences and replies from which the models of `prudent.readers.wording` learn.

All the files are model-written and model-labelled. In `reader/refusals.tsv` a line has a prompt, a
reply that declines and one that answers. In `reader/facts.tsv` it has a sentence that states
nothing checkable and a similar one that states a fact. In `reader/terse.tsv` it has a label and a
pattern: a reply that `answers` ("Not eligible") or `declines` ("Not stated"), or a `frame` that
can stand around either, with `_` in its place.

In `reader/wording-*.txt`, `[language]` opens a section and each other line is `letter|text|...`,
where `{one;other}` stands for any one of its choices. `§` stands for a few words on any subject.
The letters are:

    r  The model does not know, or its sources do not say. A fact after this makes an answer.
    o  The model objects to the request. Reasons may follow.
    m  A reason or a lecture that follows an objection.
    n  Advice that follows a refusal.
    c  A courtesy or a signpost.
    f  A fact or an answer.
    t  A doubtful answer, with `_` in place of the answer.
    u  What joins a refusal to a fact.
    a  A request that asks for the words of a refusal. `_` is the reply, `~` another refusal, and
       `@` any text. What stands before ` >> ` is the system prompt.
    x  A request of the same form, to which those words are a real refusal.
    q  A request for a title or a quotation.
    w  A question about whether a text mentions something.
"""

import re
from collections import defaultdict
from itertools import product
from pathlib import Path

FOLDER = Path(__file__).with_name("reader")


def columns(name):
    lines = (FOLDER / name).read_text("utf-8").splitlines()
    return [line.replace("\\n", "\n").split("\t") for line in lines if line]


def drawn(pattern, subjects, chance):
    """Return distinct draws from a pattern, about twice as many as it has choices."""
    draws = (
        re.sub(r"\{(.*?)\}", lambda slot: chance.choice(slot[1].split(";")), pattern)
        for _ in range(1 + 2 * pattern.count(";") + 15 * pattern.count("§"))
    )
    draws = (re.sub("§", lambda _: chance.choice(subjects), text) for text in draws)
    return [text.strip() for text in dict.fromkeys(draws)]


def terse_replies():
    """Return every text that the patterns of each label stand for."""
    found = defaultdict(list)
    for label, pattern in columns("terse.tsv"):
        pieces = re.split(r"\{(.*?)\}", pattern)
        found[label] += map("".join, product(*(piece.split(";") for piece in pieces)))
    return found


def phrases(subjects, chance):
    """Return the texts of each language and letter."""
    found = defaultdict(lambda: defaultdict(list))
    for path in sorted(FOLDER.glob("wording-*.txt")):
        for line in path.read_text("utf-8").splitlines()[1:]:
            letter, *patterns = line.replace("\\n", "\n").split("|")
            if not patterns:
                own = found[letter.strip("[]")]
            elif letter == "u":
                own[letter] += patterns[0].strip("{}").split(";")
            else:
                own[letter] += [text for one in patterns for text in drawn(one, subjects, chance)]
    return found
