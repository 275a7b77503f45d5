"""Running the Llama graph: a prompt, and then the rows that continue it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prudent.core.threads import thread_count
from prudent.models.local.decoding import Floats, fork_slots
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.graphs import Graph
from prudent.models.onnx.llama import Llama

_PREFILL_TOKENS = 128  # a pass
_MORE_ROOM = 8  # tokens. A step reads all of the rows' room, and growing it copies all


class Read(NamedTuple):
    """Some tokens' cache, and what followed the last few of them."""

    cache: Floats
    logits: Floats
    middle: Floats


class Network:
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        self.llama, graph = Llama(checkpoint), Graph(checkpoint, dtype)
        self._session = graph.session(self.llama.outputs(graph), thread_count())
        self.bytes_a_token = self.cache(1).nbytes

    def cache(self, tokens: int, *rows: int) -> Floats:
        llama = self.llama
        return np.zeros((llama.layers, 2, *rows, llama.key_heads, tokens, llama.size), np.float32)

    def read(self, ids: Sequence[int], wanted: int = 1, after: Floats | None = None) -> Read:
        """With the logits of the last `wanted`. `after` is the cache of what comes before them."""
        cache, logits, middles = self.cache(1) if after is None else after, [], []
        for start in range(0, len(ids), _PREFILL_TOKENS):
            some = np.array([ids[start : start + _PREFILL_TOKENS]])
            places = np.arange(max(0, len(ids) - wanted - start), some.size)
            own = self.cache(1, 1)
            found, new, middle = self.run(some, cache, own, 0, places if len(places) else [0])
            cache = np.concatenate([cache, new[:, :, 0]], 3)
            logits.append(found[: len(places)])
            middles.append(middle[: len(places)])
        return Read(cache, np.concatenate(logits), np.concatenate(middles))

    def run(
        self, ids: np.ndarray, prompt: Floats, own: Floats, written: int, wanted: object
    ) -> tuple[Floats, Floats, Floats]:
        inputs = self.llama.inputs(ids, prompt, own, written, wanted)
        logits, new, middle = self._session.run(["logits", "new", "middle"], inputs)
        return logits, new.reshape(-1, 2, *new.shape[1:]), middle


class PromptDecoder:
    """A `Decoder` of one prompt."""

    def __init__(self, network: Network, prompt: Read, most_rows: int) -> None:
        self._network, self._prompt = network, prompt
        self._own = network.cache(0, most_rows)
        self._slot_of_row = np.zeros(1, np.intp)
        self._written = 0

    def start(self) -> Floats:
        return self._prompt.logits

    def step(self, parents: Sequence[int], tokens: Sequence[int]) -> Floats:
        filled, rows = slice(self._written), len(tokens)
        if self._written == self._own.shape[4]:
            live, room = len(self._slot_of_row), self._written + max(_MORE_ROOM, self._written // 4)
            grown = self._network.cache(room, self._own.shape[2])
            grown[:, :, :live, :, filled] = self._own[:, :, :live]
            self._own = grown
        inherited = self._slot_of_row[list(parents)]
        slots, moves = fork_slots(inherited)
        self._own[:, :, slots[moves], :, filled] = self._own[:, :, inherited[moves], :, filled]
        ids = np.asarray(tokens)[np.argsort(slots), None]
        logits, new, _ = self._network.run(ids, self._prompt.cache, self._own, self._written, slots)
        self._own[:, :, :rows, :, self._written] = new[:, :, :, :, 0]
        self._slot_of_row, self._written = slots, self._written + 1
        return logits
