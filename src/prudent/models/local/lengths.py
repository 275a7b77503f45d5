"""Token limits, batching texts by length, and a cache of recent texts' encodings."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from prudent.core.errors import InputError

_MOST_BYTES = 512 << 20


def like_lengths(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Yield batches of indices, shortest first, each within `budget` tokens once padded."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[place] > budget:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def context_length(config: Any, tokenizer: Any) -> int | None:
    """Return the most tokens that a model reads, or None if it states no limit."""
    stated = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
    if stated - tokenizer.model_max_length == 2:  # RoBERTa's first two positions are padding's
        stated -= 2
    return int(stated) if 0 < stated < 10**9 else None


def require_room(name: str, length: int, limit: int | None) -> None:
    if limit and length > limit:
        raise InputError(
            f"the texts to score come to {length:,} tokens and {name} reads "
            f"{limit:,}; use shorter answers, another model or a lexical comparison"
        )


class CuttingEncoder(ABC):
    """An encoder that cuts each text at `limit` tokens, and can tell which texts it would cut."""

    limit: int | None

    def cut(self, texts: Sequence[str]) -> set[str]:
        # No token is shorter than a byte, so most texts need not be tokenised to tell.
        long = [text for text in texts if self.limit and 4 * len(text) + 4 > self.limit]
        lengths = zip(long, self._lengths(long) if long else (), strict=True)
        return {text for text, length in lengths if length > (self.limit or 0)}

    def count_cut(self, texts: Sequence[str]) -> int:
        return sum(map(self.cut(texts).__contains__, texts))

    @abstractmethod
    def _lengths(self, texts: list[str]) -> list[int]: ...


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Encoding = TypeVar("Encoding", bound=_Sized)


class Recent(Generic[Encoding]):
    """A cache of the encodings of the most recently used texts, bounded in bytes."""

    def __init__(
        self, encode: Callable[[list[str]], Sequence[Encoding]], most_bytes: int | None = None
    ) -> None:
        self._encode, self._most_bytes = encode, most_bytes
        self._kept: OrderedDict[str, Encoding] = OrderedDict()
        self._bytes = 0

    def keep(self, encodings: Mapping[str, Encoding]) -> None:
        """Add encodings that were computed elsewhere. They stay at least until the next `of`."""
        for text, encoding in encodings.items():
            if text not in self._kept:
                self._kept[text] = encoding
                self._bytes += encoding.nbytes

    def of(self, texts: Sequence[str]) -> list[Encoding]:
        """Return the texts' encodings, and drop older ones if the cache is over its limit."""
        wanted = dict.fromkeys(texts)
        if new := [text for text in wanted if text not in self._kept]:
            self.keep(dict(zip(new, self._encode(new), strict=True)))
        for text in wanted:
            self._kept.move_to_end(text)
        while self._bytes > (self._most_bytes or _MOST_BYTES) and len(self._kept) > len(wanted):
            self._bytes -= self._kept.popitem(last=False)[1].nbytes
        return [self._kept[text] for text in texts]
