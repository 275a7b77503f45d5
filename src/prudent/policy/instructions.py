"""Finding the fixed text of system prompts that have a changing part, such as a date or a name.

A template is stored as JSON that holds digests and no words. It lists gaps and fixed runs in turn.
Each gap allows only the kind and length of text that the calibration rows had there.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

from prudent.core.stats import digest

FEWEST_NEW = 5
"""With fewer values than this, a part is taken to have a few versions, each of them fixed."""

_MOST_NEW = 0.1  # the share of rows whose value no other has, beyond which it is seen to change
_WORD = r"[^\W\u3040-\u9fff]+"  # Chinese and Japanese go by the character
_TOKEN = re.compile(rf"{_WORD}(?:[-.@:/]{_WORD})*|\S")
_STOP = re.compile(r"[.!?。！？](?:\s|$)")
_OPENING = 4  # tokens; prompts that open in a few different ways are different prompts
_LONGEST_PHRASE = 8  # words
_DATE, _PHRASE, _TEXT = "date", "phrase", "text"

Run = tuple[int, str]
"""The number of tokens in a stretch of fixed text, and their digest."""


def keeps_changing(counts: Counter[str]) -> bool:
    """Return whether so many rows have a value of their own that the next one likely will too."""
    new = sum(count == 1 for count in counts.values())
    return new >= FEWEST_NEW and new > _MOST_NEW * counts.total()


def templates_for(prompts: Counter[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each template with the prompts that it stands for. Other prompts have none."""
    if len(prompts) < 2:
        return
    openings = _split(
        prompts, lambda p: tuple(u for u, is_date in _units(p[:80])[:_OPENING] if not is_date)
    )
    if 1 < len(openings) < FEWEST_NEW:
        yield from (found for some in openings for found in templates_for(some))
        return
    if not (runs := _shared_runs([*prompts])):
        return
    filled = {prompt: _gaps_in(prompt, runs) for prompt in prompts}
    prompts = Counter({prompt: count for prompt, count in prompts.items() if filled[prompt]})
    gaps = []
    for place in range(len(runs) + 1):
        versions = _split(prompts, lambda prompt, at=place: filled[prompt][at])  # type: ignore[misc]
        values = Counter({filled[next(iter(some))][place]: some.total() for some in versions})
        if (gap := _gap_for(values)) is None:
            if len(versions) > 1:
                yield from (found for some in versions for found in templates_for(some))
            return
        gaps.append(gap)
    yield json.dumps([gaps, runs]), [*prompts]


@lru_cache(maxsize=256)
def fits(template: str, prompt: str) -> bool:
    gaps, runs = json.loads(template)
    filled = _gaps_in(prompt, runs)
    return bool(filled) and all(
        _is_date(text)
        if kind == _DATE
        else len(_words(text)) <= most and (kind == _TEXT or not _STOP.search(text))
        for text, (kind, most) in zip(filled, gaps, strict=True)
    )


def _gap_for(values: Counter[str]) -> tuple[str, int] | None:
    """Return the kind of text that a gap allows and its most words, or None if it allows none."""
    if values.keys() == {""}:
        return _PHRASE, 0
    if len(values) > 1 and all(map(_is_date, values)):
        return _DATE, 0
    longest = max(len(_words(text)) for text in values)
    kind = _TEXT if any(map(_STOP.search, values)) else _PHRASE
    varies = len(values) >= FEWEST_NEW if longest <= _LONGEST_PHRASE else keeps_changing(values)
    if not varies:
        return None
    return kind, longest + (2 if longest <= _LONGEST_PHRASE else longest)


def _shared_runs(prompts: Sequence[str]) -> list[Run]:
    """Return the stretches of text that all the prompts have, in order."""
    kept: list[str | None] = [unit for unit, _ in _units(prompts[0])]
    for prompt in prompts[1:]:
        if _has_in_order(prompt, kept):
            continue
        other, merged, last = [unit for unit, _ in _units(prompt)], [], (0, 0)
        for own, theirs, size in SequenceMatcher(None, kept, other, False).get_matching_blocks():
            merged += [*[None] * ((own, theirs) != last), *kept[own : own + size]]
            last = own + size, theirs + size
        kept = merged
    texts = _stretches(kept)
    # A lone word between two gaps may be shared by chance.
    texts = [
        t for i, t in enumerate(texts) if len(_words(t)) > 1 or (t and i in (0, len(texts) - 1))
    ]
    if sum(len(_words(text)) for text in texts) < 2:
        return []
    return [(len(text.split()), digest(text)) for text in texts]


def _stretches(units: Sequence[str | None]) -> list[str]:
    return [text.strip() for text in " ".join(unit or "\0" for unit in units).split("\0")]


def _has_in_order(prompt: str, units: Sequence[str | None]) -> bool:
    """Return whether the prompt is these units, with anything in place of each None."""
    text, at, stretches = f" {' '.join(_TOKEN.findall(prompt))} ", 0, _stretches(units)
    for stretch in filter(None, stretches):
        if (found := text.find(f" {stretch} ", at)) < 0:
            return False
        at = found + len(stretch) + 1
    first, last = stretches[0], stretches[-1]
    return len(stretches) > 1 and text.startswith(f" {first}") and text.endswith(f"{last} ")


def _gaps_in(prompt: str, runs: Sequence[Run]) -> list[str]:
    """Return the texts before, between and after the runs, or nothing if a run is missing."""
    spans = [token.span() for token in _TOKEN.finditer(prompt)]
    tokens, gaps, at = [prompt[start:end] for start, end in spans], [], 0

    def between(start: int, end: int) -> str:
        return prompt[spans[start][0] : spans[end - 1][1]] if start < end else ""

    for place, (size, wanted) in enumerate(runs):
        starts = range(at, len(tokens) - size + 1)
        ordered = reversed(starts) if 0 < place == len(runs) - 1 else starts
        found = next((s for s in ordered if digest(" ".join(tokens[s : s + size])) == wanted), None)
        if found is None:
            return []
        gaps.append(between(at, found))
        at = found + size
    return [*gaps, between(at, len(tokens))]


def _units(text: str) -> list[tuple[str, bool]]:
    """Return the tokens, with each date or time as one, so that its year is not taken as fixed."""
    from prudent.text.scanning import read_values

    spans = [v.span for v in read_values(text, None) if v.kind in ("date", "weekday", "time")]
    dated = {place for span in spans for place in range(*span)}
    units: list[tuple[str, bool]] = []
    for is_date, tokens in groupby(_TOKEN.finditer(text), lambda token: token.start() in dated):
        words = [token[0] for token in tokens]
        units += [(" ".join(words), True)] if is_date else [(word, False) for word in words]
    return units


def _is_date(text: str) -> bool:
    """Return whether a text is a date or a time, with at most one other word, such as "at"."""
    units = _units(text)
    others = [unit for unit, is_date in units if not is_date and _words(unit)]
    return any(is_date for _, is_date in units) and len(others) <= 1


def _words(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token[0].isalnum()]


def _split(prompts: Counter[str], key: Callable[[str], Hashable]) -> list[Counter[str]]:
    groups: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
    for prompt, count in prompts.items():
        groups[key(prompt)][prompt] = count
    return [*groups.values()]
