"""Where a paragraph's sentences start and end, in text that may have inline Markdown."""

import re
from collections.abc import Iterator, Sequence

from prudent.text.markdown import Span

MOST_CHARACTERS = 600
"""A longer sentence is cut at its clauses, so that every piece fits an NLI model."""

_CLOSERS = "\"')\\]”’»」』）*_"
_CITATION = r"(?: ?\[\^?\d{1,3}(?:[,;–-] ?\d{1,3}){0,9}\](?!\())*"
_END = re.compile(
    r"`[^`\n]{1,300}`|「[^「」]{0,300}」|\[[^\[\]]{1,300}\]\([^()\s]{0,500}\)|\([^()]{1,200}\)"
    r"|\*\*[^*]{1,600}[^*.!?。]\*\*|\*\*[^*]{1,600}(?=[.!?。]\*\*)"
    r"|(?<![\w*])\*[^*\s][^*]{0,300}(?=[^*]\*(?![\w*]))"
    rf"|(?P<end>[.!?…।؟۔]{{1,9}}[{_CLOSERS}]{{0,6}}{_CITATION}(?=\s)|[。！？]{{1,9}}[{_CLOSERS}]{{0,6}})"
)
_SHORTENED = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Ft|Gen|Lt|Col|Capt|Sgt|Rev|Sen|Rep|Gov|Hon|vs|v|approx|ca|cf"
    r"|bzw|ggf|inkl|evtl|Sra?|Mme)|(?<![\w°'’])(?<!\d )(?<!vitamin )[^\W\d]"
    r"|\b(?:Ph\.D|[BM]\.Sc))\.$"
)
_BEFORE_A_NUMBER = re.compile(
    r"\b(?:No|Nr|Vol|Fig|Art|Op|pp?|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec|Rs)\.$"
)
_STARTS_ANEW = re.compile(r"(?:The|He|She|It|They|This|These|We|You|His|Her|Its|In|However)\b")
_ORDINAL = re.compile(r"(?:\b(?:am|im|zum|vom|dem|den|der|des|ab|bis|seit) |^)\d{1,2}\.$", re.I)
_BULLET = re.compile(r"(?:[•●▪◦·‣–]|\d{1,3}[.)）、]|[a-z]\)|\[[ xX]\])[ \t]+|\d{1,2}、")
_CLAUSE = re.compile(r".*(?:[;；]\s*|\.\s+)|.*[,，、]\s*|.*\s", re.S)
_WRAPPED = 55  # a line of this length with no stop was broken to fit a window


def sentences_in(text: str, lines: Sequence[Span]) -> Iterator[Span]:
    for start, stop in _runs(text, lines):
        for mark in _END.finditer(text, start, stop):
            rest = text[mark.end() : min(stop, mark.end() + 40)].lstrip(" \t\r\n>\u3000")
            if (
                mark["end"]
                and rest
                and not _goes_on(text[max(start, mark.end() - 12) : mark.end()], rest)
            ):
                yield from _bounded(text, start, mark.end())
                start = text.index(rest[0], mark.end())
        yield from _bounded(text, start, stop)


def _runs(text: str, lines: Sequence[Span]) -> list[Span]:
    """A line break ends a sentence, unless the line was only wrapped."""
    runs: list[Span] = []
    before = ""
    for start, end in lines:
        if not (line := text[start:end]):
            continue
        bullet = _BULLET.match(line)
        is_open = bool(before) and before[-1] not in f".!?:。！？：।؟{_CLOSERS}"
        is_field = ":" in line[:30] or ":" in before[:30]
        goes_on = line[0].islower() or len(before) >= _WRAPPED
        if is_open and goes_on and not (bullet or is_field):
            runs[-1] = (runs[-1][0], end)
        else:
            runs.append((start + (bullet.end() if bullet else 0), end))
        before = line
    return runs


def _goes_on(before: str, rest: str) -> bool:
    if before[-1] in "。！？।":
        return False
    if rest[0].islower() and not (before[-3:-1].islower() and rest[1:2].isupper()):
        return True
    if _SHORTENED.search(before):
        return not _STARTS_ANEW.match(rest)
    return bool(_ORDINAL.search(before) or (rest[0].isdigit() and _BEFORE_A_NUMBER.search(before)))


def _bounded(text: str, start: int, end: int) -> Iterator[Span]:
    most = MOST_CHARACTERS if text[start : start + 20].encode(errors="ignore")[40:] == b"" else 200
    while end - start > most:
        clause = _CLAUSE.match(text, start + most // 4, start + most)
        cut = clause.end() if clause else start + most
        if piece := text[start:cut].rstrip():
            yield start, start + len(piece)
        start = cut
    if text[start:end].strip():
        yield start, end
