"""The encodings of recent texts, so that a rule that returns to a text does not encode it again."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Protocol, TypeVar

_MOST_BYTES = 512 << 20


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Encoding = TypeVar("Encoding", bound=_Sized)


class Recent(Generic[Encoding]):
    def __init__(
        self, encode: Callable[[list[str]], Sequence[Encoding]], most_bytes: int | None = None
    ) -> None:
        self._encode, self._most_bytes = encode, most_bytes
        self._kept: OrderedDict[str, Encoding] = OrderedDict()
        self._bytes = 0

    def keep(self, encodings: Mapping[str, Encoding]) -> None:
        """Those that other work gave; they stay at least until the next `of`."""
        for text, encoding in encodings.items():
            if text not in self._kept:
                self._kept[text] = encoding
                self._bytes += encoding.nbytes

    def of(self, texts: Sequence[str]) -> list[Encoding]:
        """These texts stay, however much they take; older ones go once the limit is passed."""
        wanted = dict.fromkeys(texts)
        if new := [text for text in wanted if text not in self._kept]:
            self.keep(dict(zip(new, self._encode(new), strict=True)))
        for text in wanted:
            self._kept.move_to_end(text)
        while self._bytes > (self._most_bytes or _MOST_BYTES) and len(self._kept) > len(wanted):
            self._bytes -= self._kept.popitem(last=False)[1].nbytes
        return [self._kept[text] for text in texts]
