"""Our reader's network on ONNX Runtime: the encoder in eight bits, with the update merged in."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from prudent.core.identity import INT8
from prudent.core.settings.defaults import READER_ENCODER
from prudent.core.stats import Scores, sigmoid
from prudent.core.threads import thread_count
from prudent.models.local.decoding import Floats
from prudent.models.local.files import explained
from prudent.models.onnx.bert import Bert
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.graphs import Graph
from prudent.models.onnx.tokenizer import Tokenizer
from prudent.readers.packing import FIRST_TUNED_LAYER, Packed, Reading, pack

_DOUBTED_SHARE = 0.3  # of the likeliest token's chance of being wrong
_erf = np.vectorize(math.erf, otypes=[np.float32])


class _Updated(Checkpoint):
    """The encoder, with each low-rank update added to its weight."""

    def __init__(self, update: Mapping[str, Floats], signature: str) -> None:
        super().__init__(READER_ENCODER)
        self._update, self.revision = update, signature

    def weight(self, name: str, rows: Any = slice(None)) -> Floats:
        stored, layer = super().weight(name, rows), name.removesuffix(".weight")
        if f"{layer}.up" not in self._update:
            return stored
        return stored + self._update[f"{layer}.up"] @ self._update[f"{layer}.down"]


class Network:
    """Only one thread may use it at a time."""

    def __init__(self, update: Path, signature: str) -> None:
        with explained(str(update)):
            self._update = {n: a.astype(np.float32) for n, a in load_file(update).items()}
        self._stored = _Updated(self._update, signature)
        self._bert, self.tokenizer = Bert(self._stored), Tokenizer(self._stored)
        graph, layers = Graph(self._stored, INT8), self._bert.layers
        states = self._bert.outputs(graph, layers, classifies=False, marked_at=FIRST_TUNED_LAYER)
        self._session = graph.session({"states": states[str(layers)]}, thread_count())

    def scores(self, readings: Sequence[Reading]) -> Scores:
        """Return for each text its two chances, and the start and end of its doubted words."""
        rows = []
        for reading in readings:
            packed = pack(reading, self.tokenizer)
            logits, token_logits = self.logits(packed)
            for number, chances in enumerate(sigmoid(logits[:, [reading.question, -1]])):
                is_own = (packed.owners == number) & (packed.spans[:, 1] > 0)
                wrong = sigmoid(token_logits[is_own])
                spans = packed.spans[is_own][wrong >= _DOUBTED_SHARE * wrong.max(initial=0)]
                rows.append([*chances, *((spans[0, 0], spans[-1, 1]) if len(spans) else (0, 0))])
        return np.array(rows)

    def logits(self, packed: Packed) -> tuple[Floats, Floats]:
        """Return [texts, outputs], and for each token of a text its logit of being wrong."""
        update, stored = self._update, self._stored
        inputs = self._bert.offsets(1, packed.places) | {
            "shape": np.array([1, len(packed.ids), -1]),
            "embedded": stored.weight("embeddings.word_embeddings.weight", packed.ids),
            "marks": update["marks"][packed.marks],
            "mask": packed.mask,
            "wanted": np.flatnonzero(packed.owners >= 0),
        }
        states = np.zeros((len(packed.ids), self._bert.width), np.float32)
        [states[inputs["wanted"]]] = self._session.run(["states"], inputs)
        texts = [states[packed.owners == number] for number in range(len(packed.features))]
        # `einsum` starts no threads, which would go on spinning beside the runtime's.
        pooled = np.einsum(
            "ti,oi->to", [own[0] for own in texts], stored.weight("pooler.dense.weight")
        )
        pooled += stored.weight("pooler.dense.bias")
        pooled *= (1 + _erf(pooled / math.sqrt(2))) / 2
        summary = np.hstack([pooled, [own.mean(0) for own in texts], packed.features])
        logits = np.einsum("ti,oi->to", summary, np.hstack([update["head"], update["exact"]]))
        token_logits = np.einsum("ti,i->t", states, update["token"]) + update["token.bias"]
        return logits + update["exact.bias"], token_logits
