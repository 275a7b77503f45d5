"""Encoders by name, loaded on first use on whichever runtime suits the device.

In float32 the runtimes agree to within rounding, so a signature names neither.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from prudent.core.errors import MissingExtraError, ModelError
from prudent.core.identity import INT8
from prudent.core.settings.defaults import CHECKED_IN_INT8
from prudent.core.stats import Scores
from prudent.models.runtimes import has, onnx_suits, require

if TYPE_CHECKING:
    from prudent.models.onnx.checkpoints import Checkpoint

Loaded = TypeVar("Loaded")


class LazyModel(Generic[Loaded]):
    """A model that loads on first use, so that work which a cache answers loads no runtime."""

    def __init__(
        self, name: str, load: Callable[[str | None], Loaded], dtype: str = "float32"
    ) -> None:
        """`load` is given the hub commit that the signature names."""
        from prudent.models.identity import revision_of

        self._load = load
        self._loaded: Loaded | None = None
        self._lock = threading.Lock()
        revision = revision_of(name)
        if revision is None:  # not downloaded yet
            self._loaded = load(None)
            revision = revision_of(name)
        self._commit = None if Path(name).is_dir() else revision
        self.signature = f"{name}@{revision}" + f"|{dtype}" * (dtype != "float32")

    @contextmanager
    def running(self) -> Iterator[Loaded]:
        """Yield the loaded model to one thread at a time."""
        with self._lock:
            if self._loaded is None:
                self._loaded = self._load(self._commit)
            yield self._loaded


class PairScorer(Protocol):
    labels: list[str]

    def logits(self, pairs: Sequence[tuple[str, ...]]) -> Scores:
        """Return the logits of each pair: [pairs, labels]."""
        ...


class TextEncoder(Protocol):
    """An encoder that cuts each text at `limit` tokens."""

    name: str
    limit: int | None

    def count_cut(self, texts: Sequence[str]) -> int: ...


class Embedder(Protocol):
    @property
    def encoder(self) -> TextEncoder: ...

    def vectors(self, texts: Sequence[str]) -> Scores:
        """Return a unit vector for each text: [texts, width]."""
        ...


class Matcher(Protocol):
    @property
    def encoder(self) -> TextEncoder: ...

    def f1(self, candidates: Sequence[str], samples: Sequence[str]) -> Scores:
        """Return BERTScore's F1 for each pair: [candidates, samples]."""
        ...


@cache
def settled_precision(precision: str, device: str | None) -> str:
    return precision if precision != "auto" else INT8 if onnx_suits(device) else "float32"


def dtype_for(name: str, precision: str) -> str:
    """Return the dtype for an encoder. A model that was not measured in int8 stays in float32."""
    return precision if name in CHECKED_IN_INT8 else "float32"


def pair_scorer(name: str, device: str | None, dtype: str, commit: str | None) -> PairScorer:
    if checkpoint := for_onnx(name, device, dtype, commit):
        from prudent.models.onnx import encoders

        with _explained(name):
            return encoders.PairClassifier(checkpoint, dtype)
    from prudent.models.pytorch.encoders import PairClassifier

    return PairClassifier(name, device, commit)


def embedder(name: str, device: str | None, commit: str | None) -> Embedder:
    if checkpoint := for_onnx(name, device, "float32", commit):
        from prudent.models.onnx import encoders

        with _explained(name):
            return encoders.SentenceEncoder(checkpoint, commit)
    from prudent.models.pytorch.encoders import SentenceEncoder

    return SentenceEncoder(name, device, commit)


def matcher(name: str, device: str | None, dtype: str, layer: int, commit: str | None) -> Matcher:
    if checkpoint := for_onnx(name, device, dtype, commit):
        from prudent.models.onnx import encoders

        with _explained(name):
            return encoders.TokenMatcher(checkpoint, dtype, layer)
    from prudent.models.pytorch.encoders import TokenMatcher

    return TokenMatcher(name, device, commit, layer)


def for_onnx(name: str, device: str | None, dtype: str, commit: str | None) -> "Checkpoint | None":
    """Return the checkpoint if ONNX Runtime is to run this encoder, or None if torch is."""
    why = None
    if dtype == INT8:
        require("onnx", "`precision` int8")
    if dtype == INT8 or onnx_suits(device):
        from prudent.models.onnx.bert import why_not_an_encoder
        from prudent.models.onnx.checkpoints import Checkpoint

        checkpoint = Checkpoint(name, commit)
        if not (why := why_not_an_encoder(checkpoint.config) or checkpoint.why_unreadable()):
            return checkpoint
    if dtype == INT8:
        raise ModelError(f"'{name}' cannot run in int8, as {why}; use `precision` float32")
    if not has("local"):
        raise MissingExtraError(
            f"ONNX Runtime cannot run '{name}', as {why or 'it has only the CPU'}, so it", "local"
        )
    return None


def _explained(name: str) -> AbstractContextManager[None]:
    from prudent.models.local.files import explained  # which imports the hub's client

    return explained(name)
