"""Our own reader of English: an NLI encoder with a small update, which is all that we ship.

`benchmarks.fit.reader` rebuilds the update, and `prudent tune reader` adapts it to a user's rows.
"""

import hashlib
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from prudent.core.cache import ComparisonCache, Pair, default_store
from prudent.core.errors import InputError
from prudent.core.settings.defaults import PINNED_COMMITS, READER_ENCODER
from prudent.core.stats import Scores
from prudent.formats.documents import RECORD, TUNED_READER, read_document
from prudent.models.runtimes import require
from prudent.readers.packing import Reading, refusal_reading
from prudent.readers.protocol import Reader, Reply

if TYPE_CHECKING:
    from prudent.readers.network import Network

UPDATE = "learned.safetensors"
SHIPPED = Path(__file__).with_name(UPDATE)

_VERSION = 1  # Raise it when the same update would give other scores.
_loading = threading.Lock()


class Finding(NamedTuple):
    """The reader's answer about one text.

    Attributes:
        chance: The chance that the answer to the reading's question is yes.
        contradiction: The chance that the passage says otherwise, if it does not support a claim.
        doubted: The words of a claim that are most likely to be wrong.
    """

    chance: float
    contradiction: float
    doubted: str


class LearnedReader(Reader):
    """Checks claims, and gives a second opinion on refusals. Its weights load on first use."""

    def __init__(self, update: Path) -> None:
        self.update = update
        self._cache = ComparisonCache(store=default_store(), pairs_a_call=256)

    @cached_property
    def signature(self) -> str:
        digest = hashlib.blake2b(self.update.read_bytes(), digest_size=8).hexdigest()
        return f"reader-{_VERSION}:{digest}:{READER_ENCODER}@{PINNED_COMMITS[READER_ENCODER]}"

    @cached_property
    def network(self) -> "Network":
        require("onnx", "Prudent's own reader")
        from prudent.readers.network import Network

        return Network(self.update, self.signature)

    def load(self) -> None:
        with _loading:
            _ = self.network

    def refusal_chances(self, replies: Sequence[Reply]) -> Scores:
        """Return the chance that each reply declines. Alone, it errs more than `wording` does."""

        def asked(prompt: object) -> str:
            turns = prompt if isinstance(prompt, tuple) else [("user", prompt or "")]
            return str(next((turn[1] for turn in turns[::-1] if turn[0] == "user"), ""))

        return self.chances([refusal_reading(asked(prompt), [text]) for prompt, text in replies])

    def chances(self, readings: Sequence[Reading]) -> Scores:
        return np.array([found.chance for found in self.read(readings)])

    def read(self, readings: Sequence[Reading]) -> list[Finding]:
        """Return a finding for each text of each reading, in order."""
        asked = [
            ((f"{reading.question:d} {reading.passage}", repr(text)), reading, text)
            for reading in readings
            for text in reading.texts
        ]
        known = {pair: (reading, text) for pair, reading, text in asked}

        def ask_network(pairs: list[Pair]) -> Scores:
            wanted = []
            for _, own in groupby(map(known.__getitem__, pairs), lambda both: id(both[0])):
                whole, texts = zip(*own, strict=True)
                wanted.append(whole[0]._replace(texts=texts))
            return self.network.scores(wanted)

        rows = self._cache.compare(self.signature, [pair for pair, *_ in asked], ask_network)
        return [
            Finding(chance, contradiction, text.text[int(start) : int(end)].strip())
            for (*_, text), (chance, contradiction, start, end) in zip(
                asked, rows.tolist(), strict=True
            )
        ]


def shipped_reader() -> LearnedReader:
    with _loading:
        return _reader_of(SHIPPED, 0)


def tuned_reader(folder: Path) -> LearnedReader:
    """Return the reader that `prudent tune reader` wrote into this folder."""
    read_document(folder / RECORD, *TUNED_READER)
    if not (update := folder.resolve() / UPDATE).is_file():
        raise InputError(f"the reader in {folder} lacks its file {UPDATE}")
    with _loading:
        return _reader_of(update, update.stat().st_ctime_ns)


@cache
def _reader_of(update: Path, _changed: int) -> LearnedReader:
    return LearnedReader(update)
