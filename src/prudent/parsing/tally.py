"""Counting which samples say what at each path of their JSON values.

A set of samples is an integer with a bit for each.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from prudent.text import json_values
from prudent.text.normalise import UNSPACED_LETTERS
from prudent.text.sentences import is_closed

Group: TypeAlias = Callable[[list[str]], list[int]]
"""Gives each text a number, the same for those that mean the same."""

MISSING: Any = object()

_UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]")
CODE_LIKE = re.compile(r"[={}<>\\|]|\w[(_]|^(?i:select)\b.*\b(?i:from)\b")
_WORDS_OF_A_SENTENCE = 6
_UNSPACED_OF_A_SENTENCE = 20
_MOST_PAIRS = 1_000_000


class Support(NamedTuple):
    """The samples that have one value at a path, which is their `stance` in that path's `tally`."""

    path: str
    value: Any
    samples: int
    stance: Any
    tally: "Tally"


class Tally:
    """The count at one path. `held` has each sample's value there, and other `voters` have none."""

    def __init__(self, held: Mapping[int, Any], voters: int, group: Group | None) -> None:
        self._held = held
        self._stances = _stances(held, group)
        self._backers: dict[Any, int] = {}
        below: dict[Any, dict[int, Any]] = {}
        for sample, stance in self._stances.items():
            self._backers[stance] = self._backers.get(stance, 0) | 1 << sample & voters
            for step, item in json_values.children(held[sample]).items():
                if item is not MISSING:
                    below.setdefault(step, {})[sample] = item
        self._backers[MISSING] = voters & ~sum(self._backers.values())
        self._below = {step: Tally(items, voters, group) for step, items in below.items()}

    def supports(self, sample: int, path: str = "") -> Iterator[Support]:
        """Yield the support for each field of a sample, and for each that only others have."""
        stance = self._stances.get(sample, MISSING)
        if stance not in (dict, list):
            value = self._held.get(sample, MISSING)
            yield Support(path or json_values.ROOT, value, self._backers[stance], stance, self)
            return
        for step, tally in self._steps(stance, sample):
            yield from tally.supports(sample, json_values.path_to(path, step))

    def rivals(self, stance: Any) -> list[tuple[Any, int]]:
        """Return every other value here with its number of samples, commonest first."""
        values = {own: self._held[sample] for sample, own in reversed(self._stances.items())}
        counts = Counter({own: samples.bit_count() for own, samples in self._backers.items()})
        del counts[stance]
        return [(values.get(own, MISSING), count) for own, count in counts.most_common() if count]

    def agreement(self, sample: int) -> tuple[int, int]:
        """Return the total number of samples that share a sample's fields, and its field count."""
        stance = self._stances[sample]
        if stance not in (dict, list):
            return self._backers[stance].bit_count(), 1
        steps = [k for k, v in json_values.children(self._held[sample]).items() if v is not MISSING]
        parts = [self._below[step].agreement(sample) for step in steps]
        return sum(shared for shared, _ in parts), sum(fields for _, fields in parts)

    def winners(self, favourite: int) -> tuple[Any, list[Support]] | None:
        """Return the value made of each field's winner, or None if the winners do not fit.

        They fit if each object has keys, and each list a length, that some sample gave it, and
        every two winners stand together in some sample. Ties go to the sample `favourite`.
        """
        supports: list[Support] = []
        try:
            value = self._compose(favourite, "", supports)
        except ValueError:
            return None
        sets = {support.samples for support in supports}
        majority = len(self._held) // 2
        small = [one for one in sets if one.bit_count() <= majority]
        if len(small) * len(sets) > _MOST_PAIRS or not all(a & b for a in small for b in sets):
            return None
        return value, supports

    def _compose(self, favourite: int, path: str, supports: list[Support]) -> Any:
        favoured = self._stances.get(favourite, MISSING)
        stance = max(self._backers, key=lambda s: (self._backers[s].bit_count(), s == favoured))
        backers = self._backers[stance]
        held = [value for sample, value in self._held.items() if backers >> sample & 1]
        if stance not in (dict, list):
            wordings = Counter(map(json_values.written, held))
            value = max(held, key=lambda one: wordings[json_values.written(one)], default=MISSING)
            supports.append(Support(path or json_values.ROOT, value, backers, stance, self))
            return value
        parts = {
            step: part
            for step, tally in self._steps(stance, favourite)
            if (part := tally._compose(favourite, json_values.path_to(path, step), supports))
            is not MISSING
        }
        model = next(
            (one for one in held if json_values.children(one).keys() == parts.keys()), None
        )
        if model is None:
            raise ValueError("no sample has this shape")
        if stance is list:
            return [parts[position] for position in range(len(parts))]
        return {key: parts[json_values.nfc(key)] for key in model}

    def _steps(self, container: Any, sample: int) -> list[tuple[Any, "Tally"]]:
        """Return the keys or positions that any sample has here, with those of `sample` first."""
        own = json_values.children(self._held.get(sample))
        kind = str if container is dict else int
        steps = [step for step in {**own, **self._below} if isinstance(step, kind)]
        return [(step, self._below[step]) for step in steps if step in self._below]


def is_sentence(text: str) -> bool:
    """Return whether a text is prose, and not a name or code that one letter would change."""
    if CODE_LIKE.search(text):
        return False
    words = text.split()
    has_stop = is_closed(text.rstrip())
    if unspaced := len(_UNSPACED.findall(text)):
        return unspaced >= _UNSPACED_OF_A_SENTENCE // (4 if has_stop else 1)
    ordinary = sum(word[0].isalpha() and not word[0].isupper() for word in words)
    is_long = len(words) >= _WORDS_OF_A_SENTENCE // (2 if has_stop else 1)
    return is_long and 2 * ordinary >= len(words) - 1


def _stances(held: Mapping[int, Any], group: Group | None) -> dict[int, Any]:
    """Return what each sample votes for: a container's type, a meaning's number or a value."""
    meanings: dict[str, int] = {}
    if group is not None:
        texts = dict.fromkeys(json_values.nfc(one) for one in held.values() if isinstance(one, str))
        if len(texts) > 1 and len(sentences := list(filter(is_sentence, texts))) > 1:
            meanings = dict(zip(sentences, group(sentences), strict=True))

    def stance(value: Any) -> Any:
        if isinstance(value, dict | list) and value:
            return type(value)
        if isinstance(value, str) and json_values.nfc(value) in meanings:
            return meanings[json_values.nfc(value)]
        return json_values.canonical(value)

    # Samples that say the same share one value.
    stances = {key: stance(one) for key, one in {id(one): one for one in held.values()}.items()}
    return {sample: stances[id(value)] for sample, value in held.items()}
