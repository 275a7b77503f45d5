"""The graph of a Llama, Mistral or Qwen2, and running it step by step.

A new token attends to three things, which are scored apart and then share one softmax: the prompt's
cache, which is stored once; its row's own cache; and the new tokens of its row.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from prudent.core.threads import thread_count
from prudent.models.local.decoding import Floats, Indices, fork_slots
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.graphs import Graph, Value

_FAMILIES = ("llama", "mistral", "qwen2")
_EMBEDDINGS = "embed_tokens"

_PREFILL_TOKENS = 128  # a pass
_MORE_ROOM = 8  # tokens. A step reads all of the rows' room, and growing it copies all


def why_not_a_decoder(config: dict[str, Any]) -> str | None:
    if (kind := config.get("model_type")) not in _FAMILIES:
        return f"it is a {kind} model, and not a Llama, Mistral or Qwen2"
    if config.get("sliding_window") and config.get("use_sliding_window", True):
        return "it attends within a window"
    if _rope(config).get("rope_type", "default") not in ("default", "llama3"):
        return "it rescales its positions"
    is_usual = config.get("hidden_act", "silu") == "silu"
    return None if is_usual else f"it is an unusual kind of {kind}"


class Llama:
    """Builds a decoder's graph. Caches have the shape [layers, 2, ...], with keys before values.

    The graph's outputs are `logits`, `new` (the new tokens' part of the cache) and `middle` (the
    middle layer's states).
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._stored, config = checkpoint, checkpoint.config
        self.layers: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self.key_heads: int = config.get("num_key_value_heads") or self._heads
        self.size: int = config.get("head_dim") or config["hidden_size"] // self._heads
        self._frequencies = _frequencies(_rope(config), self.size)

    def inputs(
        self, ids: Any, prompt: Floats, own: Floats, written: int, wanted: Any
    ) -> dict[str, Any]:
        """Return the graph's inputs for one pass.

        Args:
            ids: [rows, new tokens].
            prompt: [layers, 2, key heads, 1 + tokens, size]. The first place is never read, and
                is there because an array must not be empty.
            own: [layers, 2, rows or more, key heads, room, size], of which `written` are filled.
            wanted: The places among `ids`, flattened, whose logits are needed.
        """
        (rows, new), shared, room = ids.shape, prompt.shape[3], own.shape[4]
        angles = np.outer(
            np.arange(new, dtype=np.float32) + (shared - 1 + written), self._frequencies
        )
        cos, sin = np.cos(angles), np.sin(angles)
        hidden = np.zeros((new, shared + room + new), np.float32)
        hidden[:, 0] = -np.inf
        hidden[:, shared + written : shared + room] = -np.inf
        hidden[:, shared + room :][np.triu_indices(new, 1)] = -np.inf
        group = self._heads // self.key_heads
        inputs = {
            "embedded": self._stored.weight(f"{_EMBEDDINGS}.weight", ids.ravel()),
            "cos": np.hstack([cos, cos]),
            "sin": np.hstack([-sin, sin]),
            "hidden": np.tile(hidden, (group, 1)),
            "heads": np.array([rows, new, -1, self.size]),
            "by head": np.array([self.key_heads, rows, group * new, -1]),
            "parts": np.array([shared, room, new]),
            "wanted": np.asarray(wanted, np.int64),
        }
        for layer, side in np.ndindex(self.layers, 2):
            inputs[f"prompt {layer} {side}"] = prompt[layer, side]
            inputs[f"own {layer} {side}"] = own[layer, side, :rows]
        return inputs

    def outputs(self, graph: Graph) -> dict[str, Value]:
        for name in ("heads", "by head", "parts", "wanted"):
            graph.input(name, "int64")
        for name in ("cos", "sin", "hidden"):
            graph.input(name)
        states, new = [graph.input("embedded")], []
        for layer in range(self.layers):
            name = f"layers.{layer}"
            attended, *cached = self._attention(graph, states[-1], layer)
            new += [graph.Unsqueeze(part, [0]) for part in cached]
            mixed = graph.Add(states[-1], graph.linear(attended, f"{name}.self_attn.o_proj"))
            widening = [f"{name}.mlp.{part}_proj" for part in ("gate", "up")]
            wide = self._normed(graph, mixed, f"{name}.post_attention_layernorm", *widening)
            gate, up = graph.several("Split", 2, wide, axis=1, num_outputs=2)
            gated = graph.Mul(graph.QuickGelu(gate, alpha=1.0), up)
            states.append(graph.Add(mixed, graph.linear(gated, f"{name}.mlp.down_proj")))
        # As in transformers, a stored head is used even where the config says that it is tied.
        is_tied = self._stored.config.get("tie_word_embeddings")
        is_tied = is_tied and not self._stored.has("lm_head.weight")
        last = graph.Gather(states[-1], "wanted")
        return {
            "logits": self._normed(graph, last, "norm", _EMBEDDINGS if is_tied else "lm_head"),
            "new": graph.Concat(*new, axis=0),
            "middle": graph.Gather(states[self.layers // 2], "wanted"),
        }

    def _normed(self, graph: Graph, states: Value, norm: str, *layers: str) -> Value:
        epsilon = float(self._stored.config.get("rms_norm_eps", 1e-6))
        gains = self._stored.weight(f"{norm}.weight")
        return graph.linear(
            graph.SimplifiedLayerNormalization(states, gains, epsilon=epsilon), *layers
        )

    def _attention(self, graph: Graph, states: Value, layer: int) -> tuple[Value, Value, Value]:
        """Return attention's output, and the new keys and values: [rows, key heads, new, size]."""
        name, heads, key_heads, size = f"layers.{layer}", self._heads, self.key_heads, self.size
        projections = [f"{name}.self_attn.{letter}_proj" for letter in "qkv"]
        packed = self._normed(graph, states, f"{name}.input_layernorm", *projections)
        packed = graph.Transpose(graph.Reshape(packed, "heads"), perm=[0, 2, 1, 3])
        both, values = graph.several("Split", 2, packed, [heads + key_heads, key_heads], axis=1)
        halves = graph.several("Split", 2, both, axis=3, num_outputs=2)
        turned = graph.Mul(graph.Concat(*halves[::-1], axis=3), "sin")
        both = graph.Add(graph.Mul(both, "cos"), turned)
        queries, keys = graph.several("Split", 2, both, [heads, key_heads], axis=1)
        queries = graph.Reshape(graph.Mul(queries, size**-0.5), [0, key_heads, -1, size])
        prompt, own = ([graph.input(f"{n} {layer} {s}") for s in (0, 1)] for n in ("prompt", "own"))

        def with_prompt(per_row: Value, side: int) -> Value:
            by_head = graph.Flatten(graph.Transpose(per_row, perm=[1, 0, 2, 3]), axis=3)
            edge = graph.Shape(per_row, start=3)
            by_head = graph.Reshape(by_head, graph.Concat([key_heads, -1], edge, axis=0))
            product = graph.FusedMatMul(by_head, prompt[side], transB=1 - side)
            return graph.Transpose(graph.Reshape(product, "by head"), perm=[1, 0, 2, 3])

        scores = [graph.FusedMatMul(queries, part, transB=1) for part in (own[0], keys)]
        scores = [graph.Concat(with_prompt(queries, 0), *scores, axis=3)]
        shares = graph.several(
            "Split", 3, graph.Softmax(graph.Add(*scores, "hidden")), "parts", axis=3
        )
        attended = graph.Add(with_prompt(shares[0], 1), graph.MatMul(shares[1], own[1]))
        attended = graph.Add(attended, graph.MatMul(shares[2], values))
        attended = graph.Transpose(graph.Reshape(attended, [0, heads, -1, size]), perm=[0, 2, 1, 3])
        return graph.Reshape(attended, [-1, heads * size]), keys, values


class Prefill(NamedTuple):
    """The cache of some tokens, with the logits and middle states of the last few."""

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

    def read(self, ids: Sequence[int], wanted: int = 1, after: Floats | None = None) -> Prefill:
        """Read tokens that follow the cache `after`, keeping the logits of the last `wanted`."""
        cache, logits, middles = self.cache(1) if after is None else after, [], []
        for start in range(0, len(ids), _PREFILL_TOKENS):
            some = np.array([ids[start : start + _PREFILL_TOKENS]])
            places = np.arange(max(0, len(ids) - wanted - start), some.size)
            own = self.cache(1, 1)
            found, new, middle = self.run(some, cache, own, 0, places if len(places) else [0])
            cache = np.concatenate([cache, new[:, :, 0]], 3)
            logits.append(found[: len(places)])
            middles.append(middle[: len(places)])
        return Prefill(cache, np.concatenate(logits), np.concatenate(middles))

    def run(
        self, ids: np.ndarray, prompt: Floats, own: Floats, written: int, wanted: object
    ) -> tuple[Floats, Floats, Floats]:
        inputs = self.llama.inputs(ids, prompt, own, written, wanted)
        logits, new, middle = self._session.run(["logits", "new", "middle"], inputs)
        return logits, new.reshape(-1, 2, *new.shape[1:]), middle


class PromptDecoder:
    """A `Decoder` of one prompt."""

    def __init__(self, network: Network, prompt: Prefill, most_rows: int, most_tokens: int) -> None:
        self._network, self._prompt = network, prompt
        self._memory = network.cache(most_tokens, most_rows)  # pages cost nothing until written
        self._own = network.cache(0, most_rows)
        self._slot_of_row = np.zeros(1, np.intp)
        self._written = 0

    def start(self) -> Floats:
        return self._prompt.logits

    def step(self, parents: Indices, tokens: Indices) -> Floats:
        filled, rows = slice(self._written), len(tokens)
        if self._written == self._own.shape[4]:
            self._grow()
        inherited = self._slot_of_row[parents]
        slots, moves = fork_slots(inherited)
        self._own[:, :, slots[moves], :, filled] = self._own[:, :, inherited[moves], :, filled]
        ids = tokens[np.argsort(slots), None]
        logits, new, _ = self._network.run(ids, self._prompt.cache, self._own, self._written, slots)
        self._own[:, :, :rows, :, self._written] = new[:, :, :, :, 0]
        self._slot_of_row, self._written = slots, self._written + 1
        return logits

    def _grow(self) -> None:
        """Spread the cache out within its memory, as new pages would cost more than the copying."""
        *outer, most, size = self._memory.shape
        room = min(most, self._written + max(_MORE_ROOM, self._written // 4))
        used = self._memory.size // most * room
        grown, live = (
            self._memory.ravel()[:used].reshape(*outer, room, size),
            len(self._slot_of_row),
        )
        for layer in reversed(range(len(grown))):  # so that none is overwritten before it has moved
            grown[layer, :, :live, :, : self._written] = self._own[layer, :, :live]
        self._own = grown


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    stated = config.get("rope_scaling") or config.get("rope_parameters") or {}
    older = {"rope_type": stated["type"]} if "type" in stated else {}
    return {"rope_theta": config.get("rope_theta", 10_000.0), **older, **stated}


def _frequencies(rope: dict[str, Any], size: int) -> Floats:
    found = rope["rope_theta"] ** (-np.arange(0, size, 2) / size)
    if rope.get("rope_type") == "llama3":  # slow waves are stretched, and quick ones are not
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        turns = rope["original_max_position_embeddings"] * found / (2 * np.pi)
        kept = ((turns - low) / (high - low)).clip(0, 1)
        found = found * (kept + (1 - kept) / rope["factor"])
    return np.asarray(found, np.float32)
