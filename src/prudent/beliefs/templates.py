"""Taking a RAG prompt apart into the documents that a program put into it, and the rest.

Only text that the prompt itself presents as documents counts. Whatever else a user says may be
untrue, and so must never support a reply.
"""

import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from prudent.beliefs.belief import Belief, Message
from prudent.text.tables import table


class _Patterns(NamedTuple):
    name: re.Pattern[str]
    element: re.Pattern[str]
    heading: re.Pattern[str]
    lead_in: re.Pattern[str]
    end: re.Pattern[str]
    filling: re.Pattern[str]


def with_documents_apart(belief: Belief) -> Belief | None:
    """Return the belief with its prompt's documents moved into `context`, or None if it has none.

    Those of a system prompt come first, since a user cannot have written them.
    """
    prompt = belief.prompt or ()
    turns = [Message("user", prompt)] if isinstance(prompt, str) else [*prompt]
    told = [place for place, turn in enumerate(turns) if turn.role in ("system", "developer")]
    asked = [place for place, turn in enumerate(turns) if turn.role == "user"][-1:]
    for place in (*told, *asked):
        if parts := _split(turns[place].content, is_asking=place in asked):
            documents, rest = parts
            turns[place] = Message(turns[place].role, rest)
            return replace(belief, prompt=tuple(turns), context=documents)
    return None


def _split(text: str, *, is_asking: bool) -> tuple[str, str] | None:
    """Return a turn's documents, and what it says besides."""
    if not ("\n" in text or "<" in text) or not (known := _patterns()).name.search(text):
        return None
    opening = known.element.search(text) or known.heading.search(text) or known.lead_in.search(text)
    if opening is None:
        return None
    start, end, after = opening.end(), len(text), len(text)
    if tag := opening.groupdict().get("tag"):
        if (end := text.rfind(f"</{tag}>")) < start:
            return None
        after = end + len(tag) + len("</>")
    elif closing := known.end.search(text, start):
        end = after = closing.start()
    elif is_asking and "?" not in text[: opening.start()]:  # the question is the last paragraph
        end = after = max(start, text.rstrip().rfind("\n\n"))
    before, beyond = text[: start if opening.re is known.lead_in else opening.start()], text[after:]
    # A heading "Context" that nothing refers to often describes the situation, and holds no facts.
    is_vague = opening.re is known.heading and opening[0].lower().strip("#*:： \t\n") == "context"
    is_referred_to = known.name.search(before + beyond) or (is_asking and known.end.search(text))
    if is_vague and not is_referred_to:
        return None
    documents = known.filling.sub("\n", text[start:end]).strip()
    rest = known.filling.sub("", before + beyond).strip()
    return (documents, _question_in(rest) if is_asking else rest) if documents and rest else None


def _question_in(rest: str) -> str:
    """Return what follows a label such as "Question:", or all of a text that has none."""
    labels = [*_patterns().end.finditer(rest)]
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        if label["question"] and (
            said := rest[label.end() : following and following.start()].strip()
        ):
            return said
    return rest


@cache
def _patterns() -> _Patterns:
    documents, found, question, answer = (
        "|".join(table("word_classes")[name].split()).replace("_", "[ _-]?")
        for name in ("documents", "found", "question", "answer")
    )
    name = rf"(?:(?:{found})[ _-])?(?:{documents})s?"
    mark = r"^[#* \t]{0,8}"
    written = (
        rf"\b{name}\b",
        rf"<(?P<tag>{name})(?: [^<>\n]{{0,200}})?>",
        rf"{mark}{name}(?: #?1)?\**(?: ?[:：]\**|[ \t]*$)",
        rf"(?:\bfollowing (?:\w+ ){{0,3}}{name}\b|\b{name}\b(?: \w+){{0,2}} below\b).{{0,400}}\n",
        rf"{mark}(?:\w+ )?(?:(?P<question>{question})|{answer})\**(?: ?[:：]\**|[ \t]*$)"
        rf"|^-{{3,}}\n(?=.*\b{name}\b.*\n(?:{question}))",
        rf"^(?:[-=`\"]{{3,}})[ \t]*$|</?(?:{name}|{question})\b[^<>\n]{{0,200}}>",
    )
    return _Patterns(*(re.compile(own, re.I | re.M) for own in written))
