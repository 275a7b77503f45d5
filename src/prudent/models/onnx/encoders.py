"""Classifiers of text pairs, sentence encoders and BERTScore, on ONNX Runtime."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from prudent.core import checks
from prudent.core.stats.arrays import Scores
from prudent.core.threads import on_cores
from prudent.models.local.decoding import Floats
from prudent.models.local.lengths import context_length, require_room
from prudent.models.local.pooling import longest_text, pooling_of
from prudent.models.local.recent import Recent
from prudent.models.onnx.bert import Bert
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.graphs import Graph
from prudent.models.onnx.tokenizer import Tokenizer

Kept = TypeVar("Kept")

_TOKENS_A_PASS = 256  # more would fall out of the processor's cache


class _Encoder:
    """Each core runs batches of its own, which scales better than sharing each product."""

    def __init__(
        self, checkpoint: Checkpoint, dtype: str, layers: int | None, *, classifies: bool
    ) -> None:
        self.name, self.kind = checkpoint.name, checkpoint.config["model_type"]
        self._bert, graph = Bert(checkpoint), Graph(checkpoint, dtype)
        most = self._bert.layers
        self.layers = most if layers is None else checks.whole("the layer", layers, 1, most)
        self.width = self._bert.width
        self._tokenizer = Tokenizer(checkpoint)
        outputs = self._bert.outputs(graph, self.layers, classifies=classifies)
        self._session = graph.session(outputs, threads=1)
        self.limit = context_length(SimpleNamespace(**checkpoint.config), self._tokenizer)

    def _run(
        self, encodings: Sequence[Any], outputs: Sequence[str], keep: Callable[[Floats], Kept]
    ) -> list[Kept]:
        """`keep` is given each text's [outputs, tokens, width]."""

        def run(places: list[int]) -> list[tuple[int, Kept]]:
            ids, types = (
                np.array([getattr(encodings[place], name) for place in places])
                for name in ("ids", "type_ids")
            )
            types *= self._tokenizer.gives_types
            found = self._session.run(outputs, self._bert.inputs(ids, types))
            by_text = np.stack([a.reshape(len(places), -1, a.shape[-1]) for a in found], 1)
            return [(place, keep(own)) for place, own in zip(places, by_text, strict=True)]

        batches = _of_one_length([*map(len, encodings)])
        kept = dict(pair for batch in on_cores(run, batches) for pair in batch)
        return [kept[place] for place in range(len(encodings))]


def _of_one_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    for length, group in groupby(order, lengths.__getitem__):
        places, size = [*group], max(1, _TOKENS_A_PASS // max(1, length))
        yield from (places[start : start + size] for start in range(0, len(places), size))


class PairClassifier(_Encoder):
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        super().__init__(checkpoint, dtype, None, classifies=True)
        named = checkpoint.config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}
        self.labels = [str(named[number]) for number in sorted(named, key=int)]

    def logits(self, pairs: Sequence[tuple[str, ...]]) -> Scores:
        """[pairs, labels]; tuples of one text will do too. Too long a pair is refused, not cut."""
        texts = [tuple(checks.encodable("a text", text) for text in pair) for pair in pairs]
        encodings = self._tokenizer.encodings([t if len(t) > 1 else t[0] for t in texts])
        require_room(self.name, max(map(len, encodings), default=0), self.limit)
        rows = self._run(encodings, ["logits"], np.ravel)
        return np.array(rows, dtype=np.float64).reshape(len(pairs), len(self.labels))


class TextEncoder(_Encoder):
    """A text past `limit` tokens is cut there; `count_cut` tells."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, layers: int | None = None) -> None:
        super().__init__(checkpoint, dtype, layers, classifies=False)

    def read(
        self, texts: Sequence[str], keep: Callable[[Floats], Kept], *, every_layer: bool = False
    ) -> list[Kept]:
        """What `keep` makes of each text's states, [layers, tokens, width]."""
        layers = range(0 if every_layer else self.layers, self.layers + 1)
        return self._run(self._encodings(texts, self.limit), [*map(str, layers)], keep)

    def count_cut(self, texts: Sequence[str]) -> int:
        return sum(map(self.cut(texts).__contains__, texts))

    def cut(self, texts: Sequence[str]) -> set[str]:
        limit = self.limit
        # No token is shorter than a byte, so most texts need not be tokenised to tell.
        long = [text for text in texts if limit and 4 * len(text) + 4 > limit]
        found = zip(long, self._encodings(long, None), strict=True)
        return {text for text, encoding in found if len(encoding) > (limit or 0)}

    def token_spans(self, text: str) -> list[tuple[int, int]]:
        return list(self._tokenizer.encodings([text], add_special_tokens=False)[0].offsets)

    def _encodings(self, texts: Sequence[str], limit: int | None) -> list[Any]:
        return self._tokenizer.encodings([checks.encodable("a text", t) for t in texts], limit)


class SentenceEncoder:
    def __init__(self, checkpoint: Checkpoint, revision: str | None) -> None:
        self._pooling = pooling_of(checkpoint.name, revision)
        self.encoder = TextEncoder(checkpoint, "float32")
        self.encoder.limit = longest_text(checkpoint.name, revision) or self.encoder.limit
        self._recent: Recent[Floats] = Recent(lambda texts: self.encoder.read(texts, self._pool))

    def vectors(self, texts: Sequence[str]) -> Scores:
        """Of length 1: [texts, width]."""
        return np.array(self._recent.of(texts), dtype=np.float64)

    def _pool(self, states: Floats) -> Floats:
        return unit(states[0, 0] if self._pooling == "cls" else states[0].sum(0))


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled
