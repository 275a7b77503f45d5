"""Where two answers say the same but for a few words."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from prudent.compare.meaning.statements import Statement
from prudent.compare.meaning.tokens import Token

_STOP = Token(".")
_MOST_TOKENS = 400
_LONGEST_SWAP = 5
_LEAST_FRAME = 4


class Swap(NamedTuple):
    """Two runs of tokens that stand in the same place. Just after a figure, they qualify it."""

    first: Sequence[Token]
    second: Sequence[Token]
    follows_figure: bool


@lru_cache(maxsize=64)
def swaps(one: Statement, other: Statement) -> list[Swap]:
    """Short runs that differ, between equal ones. Sentences that both have are passed over."""
    if one.text > other.text:  # difflib is not symmetric
        return [Swap(second, first, follows) for first, second, follows in swaps(other, one)]
    first, second = _peculiar(one, other), _peculiar(other, one)
    keys = [token.key for token in first], [token.key for token in second]
    steps = SequenceMatcher(None, *keys, autojunk=False).get_opcodes()
    return [
        Swap(first[i:j], second[k:m], any(token.fact for token in first[max(i - 3, 0) : i]))
        for before, (kind, i, j, k, m), after in zip(steps, steps[1:], steps[2:], strict=False)
        if kind == "replace"
        and max(j - i, m - k) <= _LONGEST_SWAP
        and before[2] - before[1] + after[2] - after[1] >= _LEAST_FRAME
        and _STOP not in (*first[i:j], *second[k:m])
    ]


def _peculiar(one: Statement, other: Statement) -> list[Token]:
    shared = set(other.sentences)
    own = (token for s in one.sentences if s not in shared for token in (*s, _STOP))
    return [_STOP, *islice(own, _MOST_TOKENS)]
