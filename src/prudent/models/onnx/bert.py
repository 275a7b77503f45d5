"""The graph of a BERT, RoBERTa, DistilBERT or DeBERTa v3, for texts of one length.

Such a batch has no padding and needs no mask. Embeddings are looked up outside the graph.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prudent.models.local.decoding import Floats
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.graphs import Graph, Value

_V3 = {
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "norm_rel_ebd": "layer_norm",
}
_EDGES = ("from", "to")  # of the offsets that a batch reaches


class _Names(NamedTuple):
    layer: str
    qkv: tuple[str, ...]
    rest: tuple[str, ...] = (
        *("attention.output.dense", "attention.output.LayerNorm"),
        *("intermediate.dense", "output.dense", "output.LayerNorm"),
    )


_BERT = _Names("encoder.layer", tuple(f"attention.self.{n}" for n in ("query", "key", "value")))
_FAMILIES = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta"), _BERT),
    "deberta-v2": _BERT._replace(qkv=tuple(f"{name}_proj" for name in _BERT.qkv)),
    "distilbert": _Names(
        "transformer.layer",
        tuple(f"attention.{letter}_lin" for letter in "qkv"),
        ("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
    ),
}


def why_not_an_encoder(config: dict[str, Any]) -> str | None:
    if (kind := config.get("model_type")) not in _FAMILIES:
        return f"it is a {kind} model, and not a BERT, RoBERTa, DistilBERT or DeBERTa v3"
    is_usual = (
        config.get("hidden_act", config.get("activation", "gelu")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )
    if kind == "deberta-v2":
        terms = config.get("pos_att_type") or ()
        is_usual &= (
            all(config.get(name) == value for name, value in _V3.items())
            and set(terms.split("|") if isinstance(terms, str) else terms) == {"c2p", "p2c"}
            and config.get("position_buckets", 0) > 0
            and config.get("pooler_hidden_act", "gelu") == "gelu"
            and not config.get("conv_kernel_size")
            and config.get("embedding_size") in (None, config["hidden_size"])
        )
    return None if is_usual else f"it is an unusual kind of {kind}"


class Bert:
    """Builds an encoder's graph, whose outputs are `logits` or each layer's states by number."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._stored, config = checkpoint, checkpoint.config
        self._kind, self._names = config["model_type"], _FAMILIES[config["model_type"]]
        self._is_relative = self._kind == "deberta-v2"
        self._heads: int = config.get("num_attention_heads") or config["n_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-7 if self._is_relative else 1e-12)
        self.width: int = config.get("hidden_size") or config["dim"]
        self.layers: int = config.get("num_hidden_layers") or config["n_layers"]

    def inputs(self, ids: NDArray[np.int64], types: NDArray[np.int64]) -> dict[str, Any]:
        """Return the graph's inputs for token ids and types of the shape [texts, tokens]."""
        stored, (texts, length) = self._stored, ids.shape
        embedded = stored.weight("embeddings.word_embeddings.weight", ids)
        if stored.has(table := "embeddings.token_type_embeddings.weight"):
            embedded += stored.weight(table, types if self._kind == "bert" else 0 * types)
        inputs: dict[str, Any] = {"shape": np.array([texts, length, -1])}
        if self._is_relative:
            inputs |= self.offsets(texts, np.arange(length))
        else:
            first = stored.config.get("pad_token_id", 1) + 1 if "roberta" in self._kind else 0
            places = slice(first, first + length)
            embedded += stored.weight("embeddings.position_embeddings.weight", places)
        return inputs | {"embedded": embedded.reshape(texts * length, -1)}

    def outputs(
        self, graph: Graph, layers: int, *, classifies: bool, marked_at: int | None = None
    ) -> dict[str, Value]:
        """Build the graph.

        Args:
            marked_at: The layer before which the input `marks` is added to the states. Such a
                graph also takes a `mask`, which is added to the attention scores, and the places
                of the tokens whose last states are `wanted`.
        """
        mask = None if marked_at is None else graph.input("mask")
        wanted = graph.input("wanted", "int64") if mask else [0] if classifies else None
        graph.input("shape", "int64")
        edges = [f"{edge} {is_turned}" for edge in _EDGES for is_turned in (False, True)]
        for name in ("grid", "bucket", *edges) if self._is_relative else ():
            graph.input(name, "int64")
        states = [self._norm(graph, graph.input("embedded"), "embeddings.LayerNorm")]
        for number in range(layers):
            own = graph.Add(states[-1], graph.input("marks")) if number == marked_at else states[-1]
            states.append(
                self._layer(graph, own, number, mask, wanted if number == layers - 1 else None)
            )
        if classifies:
            return {"logits": self._head(graph, states[-1])}
        return {str(number): own for number, own in enumerate(states)}

    def _layer(
        self,
        graph: Graph,
        states: Value,
        number: int,
        mask: Value | None,
        wanted: Value | list[int] | None,
    ) -> Value:
        qkv, (mix, norm, up, down, last_norm) = (
            [f"{self._names.layer}.{number}.{name}" for name in names] for names in self._names[1:]
        )
        size = self.width // self._heads
        packed = graph.Reshape(graph.linear(states, *qkv), "shape")
        packed = graph.Transpose(graph.Reshape(packed, [0, 0, -1, size]), perm=[2, 0, 1, 3])
        queries, keys, values = graph.several("Split", 3, packed, axis=0, num_outputs=3)
        scale = (size * (3 if self._is_relative else 1)) ** -0.5
        scores = graph.FusedMatMul(queries, keys, transB=1, alpha=scale)
        if self._is_relative:
            to_place = self._against_places(graph, queries, qkv[1], scale)
            from_place = self._against_places(graph, keys, qkv[0], scale, is_turned=True)
            scores = graph.Add(graph.Add(scores, to_place), from_place)
        attended = graph.MatMul(graph.Softmax(graph.Add(scores, mask) if mask else scores), values)
        if wanted is not None:
            attended = graph.Gather(attended, wanted, axis=2)
            states = graph.Gather(graph.Reshape(states, "shape"), wanted, axis=1)
            states = graph.Reshape(states, [-1, self.width])
        attended = graph.Transpose(attended, perm=[1, 2, 0, 3])
        attended = graph.linear(graph.Reshape(attended, [-1, self.width]), mix)
        states = self._norm(graph, graph.Add(attended, states), norm)
        fed = graph.linear(graph.linear(states, up, then="BiasGelu"), down)
        return self._norm(graph, graph.Add(fed, states), last_norm)

    def _head(self, graph: Graph, first: Value) -> Value:
        hidden, activate, last = {
            "bert": ("pooler.dense", graph.Tanh, "classifier"),
            "deberta-v2": ("pooler.dense", graph.Gelu, "classifier"),
            "distilbert": ("pre_classifier", graph.Relu, "classifier"),
        }.get(self._kind, ("classifier.dense", graph.Tanh, "classifier.out_proj"))
        pooled = activate(graph.linear(first, hidden, is_exact=True))
        return graph.linear(pooled, last, is_exact=True)

    def _norm(self, graph: Graph, states: Value, name: str) -> Value:
        weights = (self._stored.weight(f"{name}.{part}") for part in ("weight", "bias"))
        return graph.LayerNormalization(states, *weights, epsilon=self._epsilon)

    def _against_places(
        self, graph: Graph, content: Value, layer: str, scale: float, *, is_turned: bool = False
    ) -> Value:
        """Score each token against each other's offset: [heads, texts, tokens, tokens]."""
        stored = self._stored
        table = self.places @ stored.weight(f"{layer}.weight").T + stored.weight(f"{layer}.bias")
        table = (table[::-1] if is_turned else table) * np.float32(scale)
        table = table.reshape(len(table), self._heads, -1).transpose(1, 0, 2)
        reached = graph.Slice(table, *(f"{edge} {is_turned}" for edge in _EDGES), [1])
        by_head = graph.Reshape(content, [0, -1, table.shape[2]])
        scores = graph.Reshape(graph.FusedMatMul(by_head, reached, transB=1), "grid")
        scores = graph.GatherElements(scores, "bucket", axis=3)
        return graph.Transpose(scores, perm=[0, 1, 3, 2]) if is_turned else scores

    @cached_property
    def places(self) -> Floats:
        stored = self._stored
        raw = stored.weight("encoder.rel_embeddings.weight")
        raw = (raw - raw.mean(1, keepdims=True)) / np.sqrt(
            raw.var(1, keepdims=True) + self._epsilon
        )
        weight, bias = (stored.weight(f"encoder.LayerNorm.{part}") for part in ("weight", "bias"))
        places: Floats = raw * weight + bias
        return places

    def buckets(self, places: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the bucket of each two tokens' offset, which is logarithmic for far offsets."""
        config, length = self._stored.config, places.max() + 1
        span, longest = config["position_buckets"], config.get("max_relative_positions", -1)
        longest, half = longest if longest > 0 else config["max_position_embeddings"], span // 2
        offsets = np.arange(-length, length)
        growth = np.log(np.maximum(abs(offsets), half) / half) / math.log((longest - 1) / half)
        far = np.sign(offsets) * (np.ceil(growth * (half - 1)).astype(np.int64) + half)
        buckets = (span + np.where(abs(offsets) <= half, offsets, far)).clip(1, 2 * span - 1)
        return np.asarray(buckets[np.subtract.outer(places, places) + length])

    def offsets(self, texts: int, places: NDArray[np.int64]) -> dict[str, Any]:
        """Return the inputs that tell a DeBERTa how far apart its tokens are."""
        buckets, length = self.buckets(places), len(places)
        grid, low = (self._heads, texts, length), buckets.min()
        return {
            "grid": np.array([*grid, -1]),
            "bucket": np.broadcast_to(buckets - low, (*grid, length)).copy(),
            **{
                f"{edge} {is_turned}": np.array([place - is_turned])
                for edge, place in zip(_EDGES, (low, buckets.max() + 1), strict=True)
                for is_turned in (False, True)
            },
        }
