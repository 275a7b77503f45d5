"""Cutting a long answer into sentences, and telling which of them claim something."""

import re
from collections.abc import Iterator

from prudent.parsing.base import Sentence

_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1[ \t]*$|\Z)", re.M | re.S)
_LINE = re.compile(r"^[ \t>]*(?:(?:[-*•]|\d+[.)])[ \t]+)?(\S[^\n]*)", re.M)
_CLOSERS = "\"')\\]”’»」』）*_"
_END = re.compile(
    rf"`[^`]*`|「[^「」]*」|(?P<end>[.!?;…।؟]+[{_CLOSERS}]*(?=\s)|[。！？；]+[{_CLOSERS}]*)"
)
_SHORTENED = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|No|vs|approx|ca|cf|Inc|Ltd|Co)|(?<![\w°'’])[^\W\d])\.$"
)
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
    for start, end in _spans(text):
        sentence = text[start:end]
        if not _is_claim(sentence):
            found.append(Sentence(start, end, None))
            continue
        if pronoun := _PRONOUN.match(sentence):
            owner = f"{subject}'s" if pronoun[2] else subject
            sentence = f"{owner}{sentence[pronoun.end() :]}" if subject else sentence
        elif (named := _SUBJECT.match(sentence)) and not _NO_SUBJECT.match(named[1] or ""):
            subject = named[1] or named[2]
        found.append(Sentence(start, end, sentence))
    return found


def _spans(text: str) -> Iterator[tuple[int, int]]:
    prose = _CODE.sub(lambda block: "\n" * len(block[0]), text)
    for line in _LINE.finditer(prose):
        start, stop = line.start(1), line.start(1) + len(line[1].rstrip())
        for mark in _END.finditer(prose, start, stop):
            rest = prose[mark.end() : min(stop, mark.end() + 20)].lstrip()
            goes_on = mark[0] == "." and (
                rest[:1].islower()
                or _SHORTENED.search(prose, max(start, mark.end() - 9), mark.end())
            )
            if mark["end"] and rest and not goes_on:
                yield start, mark.end()
                start = prose.index(rest[0], mark.end())
        yield start, stop


def _is_claim(sentence: str) -> bool:
    bare = sentence.rstrip("\"')]”’»」』）*_")
    is_layout = bare.startswith(("#", "|")) or bare.endswith((":", "：", "?", "？", "؟", "か。"))
    return not is_layout and any(map(str.isalnum, bare)) and not _OPINION.match(bare)
