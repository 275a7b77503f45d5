"""Our reader in torch, for training: a frozen DeBERTa v3 with a low-rank update and new heads.

transformers' DeBERTa gives every token the same view of a text, so it cannot read a `Packed`.
`readers/network.py` runs the same network on ONNX Runtime, and a test holds the two together.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear

from prudent.models.local.decoding import Floats
from prudent.models.onnx.bert import Bert
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.graphs import Graph, Session, quantised
from prudent.models.onnx.tokenizer import Tokenizer
from prudent.readers.packing import FEATURES, FIRST_TUNED_LAYER, Mark, Packed

_RANK = 16
_QKV = [f"attention.self.{name}_proj" for name in ("query", "key", "value")]
_TUNED = [*_QKV, "attention.output.dense", "intermediate.dense", "output.dense"]


class _FrozenProduct(torch.autograd.Function):
    """A product with a frozen weight in eight bits, both ways, which nearly halves its time."""

    @staticmethod
    def forward(context: Any, rows: Tensor, by: Callable[[bool], Session]) -> Tensor:
        context.by = by
        return torch.from_numpy(by(False).run(["product"], {"rows": rows.detach().numpy()})[0])

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        [product] = context.by(True).run(["product"], {"rows": slopes[0].contiguous().numpy()})
        return torch.from_numpy(product), None


class Network:
    """Gives the logits of texts and of their tokens. `update` holds all that is learned."""

    def __init__(self, checkpoint: Checkpoint, update: Mapping[str, Floats] | None = None) -> None:
        self._stored, self._bert = checkpoint, Bert(checkpoint)
        self.tokenizer = Tokenizer(checkpoint)
        self._weight = cache(lambda name: torch.from_numpy(checkpoint.weight(name)))
        self._places = torch.from_numpy(self._bert.places)
        self._frozen_places = cache(lambda name: self._frozen(self._places, name))
        self._sessions = cache(self._session)
        start = self._untrained() if update is None else update
        self.update = {
            n: torch.tensor(a, dtype=torch.float32).requires_grad_() for n, a in start.items()
        }

    def __call__(self, batch: Sequence[Packed]) -> tuple[Tensor, Tensor]:
        """Return [texts, outputs], and for each token of the texts its logit of being wrong."""
        ids, marks = (
            np.concatenate([p.ids for p in batch]),
            np.concatenate([p.marks for p in batch]),
        )
        embedded = torch.from_numpy(self._stored.weight("embeddings.word_embeddings.weight", ids))
        states, views = self._norm(embedded, "embeddings.LayerNorm"), [*map(self._view, batch)]
        of_texts = torch.from_numpy(np.concatenate([packed.owners >= 0 for packed in batch]))
        for number in range(self._bert.layers):
            if number == FIRST_TUNED_LAYER:
                states = states + self.update["marks"][marks]
            kept = of_texts if number == self._bert.layers - 1 else slice(None)
            states = self._layer(states, f"encoder.layer.{number}", views, kept)
        texts = states.split([n for p in batch for n in np.bincount(p.owners + 1)[1:].tolist()])
        pooled = gelu(self._frozen(torch.stack([own[0] for own in texts]), "pooler.dense"))
        features = torch.from_numpy(np.concatenate([packed.features for packed in batch]))
        summary = torch.cat([pooled, torch.stack([own.mean(0) for own in texts])], 1)
        logits = summary @ self.update["head"].T
        logits = logits + linear(features, self.update["exact"], self.update["exact.bias"])
        return logits, states @ self.update["token"] + self.update["token.bias"]

    def learned(self) -> dict[str, NDArray[np.float16]]:
        return {name: array.detach().half().numpy() for name, array in self.update.items()}

    def _view(self, packed: Packed) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self._bert.buckets(packed.places)), torch.from_numpy(packed.mask)

    def _layer(
        self, states: Tensor, layer: str, views: list[tuple[Tensor, Tensor]], kept: Tensor | slice
    ) -> Tensor:
        heads = self._stored.config["num_attention_heads"]
        names, lengths = [f"{layer}.{name}" for name in _TUNED], [len(mask) for _, mask in views]

        def by_head(rows: Tensor) -> Tensor:
            return rows.view(len(rows), heads, -1).transpose(0, 1)

        asking, answering = (
            by_head(self._tuned(self._places, name, self._frozen_places(name)))
            for name in names[:2]
        )
        projected = (self._tuned(states, name).split(lengths) for name in names[:3])
        attended = []
        for (buckets, mask), *own in zip(views, *projected, strict=True):
            queries, keys, values = map(by_head, own)
            low, high = int(buckets.min()), int(buckets.max()) + 1
            reached = (buckets - low).expand(heads, -1, -1)
            to_place = (queries @ answering[:, low:high].mT).gather(2, reached)
            from_place = (asking[:, low:high] @ keys.mT).gather(1, reached)
            scale = (3 * queries.shape[2]) ** -0.5
            scores = torch.baddbmm(
                to_place + from_place + mask, queries, keys.mT, beta=scale, alpha=scale
            )
            attended.append((scores.softmax(2) @ values).transpose(0, 1).flatten(1))
        mixed = self._tuned(torch.cat(attended)[kept], names[3]) + states[kept]
        states = self._norm(mixed, f"{layer}.attention.output.LayerNorm")
        fed = self._tuned(gelu(self._tuned(states, names[4])), names[5])
        return self._norm(fed + states, f"{layer}.output.LayerNorm")

    def _frozen(self, rows: Tensor, name: str) -> Tensor:
        return linear(rows, self._weight(f"{name}.weight"), self._weight(f"{name}.bias"))

    def _tuned(self, rows: Tensor, name: str, frozen: Tensor | None = None) -> Tensor:
        if frozen is None:
            product = _FrozenProduct.apply(rows, partial(self._sessions, name))  # type: ignore[no-untyped-call]
            frozen = product + self._weight(f"{name}.bias")
        if f"{name}.up" not in self.update:
            return frozen
        return torch.addmm(
            frozen, rows @ self.update[f"{name}.down"].T, self.update[f"{name}.up"].T
        )

    def _session(self, name: str, is_backward: bool) -> Session:
        graph, weight = Graph(self._stored, "float32"), self._stored.weight(f"{name}.weight")
        whole, scales = quantised(np.ascontiguousarray(weight.T) if is_backward else weight)
        product = graph.in_eight_bits(graph.input("rows"), whole, scales)
        return graph.session({"product": product}, torch.get_num_threads())

    def _norm(self, rows: Tensor, name: str) -> Tensor:
        weight, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        return layer_norm(rows, weight.shape, weight, bias, self._stored.config["layer_norm_eps"])

    def _untrained(self) -> dict[str, Floats]:
        """Return an update that changes nothing, with heads that start from the NLI model's."""
        stored, width, random = self._stored, self._bert.width, np.random.default_rng(0)
        update: dict[str, NDArray[Any]] = {}
        for number in range(FIRST_TUNED_LAYER, self._bert.layers):
            for name in (f"encoder.layer.{number}.{name}" for name in _TUNED):
                outputs, inputs = stored.shape(f"{name}.weight")
                update[f"{name}.up"] = np.zeros((outputs, _RANK))
                update[f"{name}.down"] = random.normal(0, inputs**-0.5, (_RANK, inputs))
        labels = stored.config["label2id"]
        entails, neutral, contradicts = (
            stored.weight("classifier.weight")[labels[name]]
            for name in ("entailment", "neutral", "contradiction")
        )
        head = np.zeros((Mark.NONE + 1, 2 * width))
        head[[Mark.SUPPORT, Mark.SAME_ANSWER], :width] = (entails - (neutral + contradicts) / 2) / 3
        head[-1, :width] = (contradicts - neutral) / 3
        update |= {"head": head, "exact": np.zeros((len(head), FEATURES))}
        update |= {"exact.bias": np.zeros(len(head))}
        update |= {"marks": np.zeros((len(Mark), width))}
        update |= {"token": np.zeros(width), "token.bias": np.full(1, -2.0)}
        return {name: array.astype(np.float32) for name, array in update.items()}
