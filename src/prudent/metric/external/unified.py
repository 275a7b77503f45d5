"""CometKiwi and XCOMET, which read a row's texts as one sequence. Importing needs torch."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from prudent.core import checks
from prudent.core.errors import ModelError
from prudent.core.identity import ModelId
from prudent.core.segment import Segment
from prudent.core.stats import Scores
from prudent.metric.comet import Checkpoint
from prudent.metric.external.protocol import OutsideModel
from prudent.metric.head import layer_shares

_ENCODERS = ("xlm-roberta", "xlm-roberta-xl")
# XCOMET's weights of its passes with the source, with the reference and with both.
_SCORE_WEIGHTS, _TAG_WEIGHTS = (0.12, 0.33, 0.33), (0.1667, 0.3333, 0.5)
_PENALTIES = (0, 1, 5, 10)  # of the tags none, minor, major and critical
_WORST = 25


class UnifiedComet(OutsideModel):
    def __init__(
        self, id: ModelId, checkpoint: Checkpoint, device: str | None, dtype: str | None
    ) -> None:
        settings = checkpoint.settings
        is_xcomet = settings["class_identifier"] == "xcomet_metric"
        self._encoder = encoder = checkpoint.encoder(device, dtype, "cls")
        if encoder.network.config.model_type not in _ENCODERS:
            raise ModelError(f"{checkpoint.path} is a unified metric whose encoder is not XLM-R")
        self._shape = shape = checkpoint.shape(encoder)
        sides = ("src", "ref") if is_xcomet else settings.get("input_segments", ("src", "ref"))
        self._reads_source = "src" in sides
        reads_reference = None if self._reads_source and "ref" in sides else "ref" in sides
        super().__init__(id, reads_reference, encoder.network.config.max_position_embeddings - 2)

        stages: list[nn.Module] = []
        for before, after in pairwise([shape.width, *shape.hidden, 1]):
            stages += [nn.Linear(before, after), getattr(nn, shape.activation)(), nn.Identity()]
        stages[-2:] = [getattr(nn, shape.final_activation or "Identity")()]
        self._estimator = checkpoint.filled(nn.Sequential(*stages), "estimator.ff.")
        self._estimator.to(encoder.device)
        weights, gamma = checkpoint.mixing(shape)
        self._shares = layer_shares(shape.mix, weights, gamma).to(encoder.device)
        self._tagger = None
        if is_xcomet:
            tagger = checkpoint.filled(nn.Linear(shape.width, len(_PENALTIES)), "hidden2tag.")
            self._tagger = tagger.to(encoder.device)
            layer = settings.get("word_layer", 36)
            self._word_layer = checks.whole("word_layer", layer, 0, encoder.layers - 1)

    def _length(self, row: Segment) -> int:
        return len(self._sequences(row, None)[0][-1])

    def _sequences(self, row: Segment, limit: int | None) -> tuple[list[list[int]], int]:
        """Return the token ids of each pass, and how many of them are the translation's."""
        others = [
            text for text in (row.src if self._reads_source else None, row.ref) if text is not None
        ]
        mt, *sides = self._encoder.texts.tokenized([row.mt, *others], limit)["input_ids"]
        tails = [[mt[-1], *side[1:]] for side in sides]
        if len(tails) == 2:
            tails.append(tails[0] + tails[1])
        return [mt + tail for tail in tails], len(mt)

    @torch.inference_mode()
    def _scores(self, rows: Sequence[Segment]) -> Scores:
        encoder = self._encoder
        passes = [self._sequences(row, encoder.texts.limit) for row in rows]
        ids = [sequence[: self.limit] for own, _ in passes for sequence in own]
        scores, tags = np.empty(len(ids)), [torch.empty(0)] * len(ids)
        for places, states, mask in encoder.states({"input_ids": ids}):
            mixed = torch.einsum("l,bld->bd", self._shares, encoder.pool_of(states, mask))
            scores[places] = self._estimator(mixed)[:, 0].cpu().numpy()
            if self._tagger:
                chances = self._tagger(states[self._word_layer].float()).softmax(-1).cpu()
                for place, own_tags in zip(places, chances, strict=True):
                    tags[place] = own_tags
        ends = pairwise(np.cumsum([0, *(len(own) for own, _ in passes)]))
        return np.array(
            [
                _with_spans(scores[start:end], [own[:length] for own in tags[start:end]])
                if self._tagger
                else scores[start:end].mean()
                for (start, end), (_, length) in zip(ends, passes, strict=True)
            ]
        )


def _with_spans(scores: Scores, tags: Sequence[Tensor]) -> float:
    """Return XCOMET's blend of its regressions with the MQM score of the spans it marks."""
    regression = float(np.sum(np.minimum(scores, 1) * _SCORE_WEIGHTS))
    chances = (torch.tensor(_TAG_WEIGHTS)[:, None, None] * torch.stack([*tags])).sum(0)
    penalty = opening = 0
    for tag in chances.argmax(-1).tolist():
        # As in COMET, a span has its first token's severity, and counts only once it has ended.
        penalty += 0 if tag else _PENALTIES[opening]
        opening = tag and (opening or tag)
    return regression + (1 - sum(_SCORE_WEIGHTS)) * (1 - min(penalty, _WORST) / _WORST)
