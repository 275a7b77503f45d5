"""Cutting a long answer into sentences, and telling which of them claim something."""

import re

from prudent.parsing.base import Sentence
from prudent.text import analyse
from prudent.text.sentences import CLOSERS, sentences_in

_OPINION = re.compile(
    r"(?:in my (?:opinion|view)|personally|i (?:hope|like|love|prefer|recommend|suggest|feel)"
    r"|let me know|sure\W*$|thanks?\b|私見|我觉得|希望)",
    re.I,
)
_PRONOUN = re.compile(r"(He|She|It|They)\b(?!')|(His|Her|Its|Their)\b|(他们|彼女|[他她它彼])")
_SUBJECT = re.compile(
    r"((?:[A-Z][\w.'-]* (?:(?:of|the|van|de|von) )*){0,4}[A-Z][\w'-]+)(?:,| \(| [a-z])"
    r"|([^，、。是は]{2,12})[是は]"
)
_NO_SUBJECT = re.compile(
    r"(?:In|On|At|After|Before|During|However|This|That|These|There|The|Yes|No)$"
)


def sentences_of(text: str) -> list[Sentence]:
    """Code is no sentence. Questions, headings, lead-ins and opinions are not claims."""
    found, subject = [], None
    blocks = analyse(text).blocks.walk()
    for kind, (start, end) in ((b.kind, s) for b in blocks for s in sentences_in(text, b.lines)):
        sentence = text[start:end]
        if kind != "paragraph" or not _is_claim(sentence):
            found.append(Sentence(start, end, None))
            continue
        if pronoun := _PRONOUN.match(sentence):
            owner = f"{subject}'s" if pronoun[2] else subject
            sentence = f"{owner}{sentence[pronoun.end() :]}" if subject else sentence
        elif (named := _SUBJECT.match(sentence)) and not _NO_SUBJECT.match(named[1] or ""):
            subject = named[1] or named[2]
        found.append(Sentence(start, end, sentence))
    return found


def _is_claim(sentence: str) -> bool:
    bare = sentence.rstrip(CLOSERS)
    is_layout = bare.endswith((":", "：", "?", "？", "؟", "か。"))
    return not is_layout and any(map(str.isalnum, bare)) and not _OPINION.match(bare)
