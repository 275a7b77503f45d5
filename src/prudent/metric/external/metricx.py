"""MetricX-23 and MetricX-24 (Juraska and others 2023, 2024). Importing needs torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

from prudent.core.errors import ModelError
from prudent.core.identity import FOLDER, ModelId
from prudent.core.segment import Segment
from prudent.core.stats import Scores
from prudent.metric.external.protocol import OutsideModel
from prudent.models.identity import revision_of
from prudent.models.local.files import optional_file
from prudent.models.pytorch import hub
from prudent.models.pytorch.hub import padded_batches

_TOKENIZER = "google/mt5-xl"  # the checkpoints have none, and all sizes of mT5 share one
_SCORE_TOKEN = 250_089
_WORST = 25
# For each kind: the texts that it reads, in order; whether a reference is due; its most tokens.
_KINDS = {
    "metricx-23": (("candidate", "reference"), True, 1024),
    "metricx-23-qe": (("candidate", "source"), False, 1024),
    "metricx-24": (("source", "candidate", "reference"), None, 1536),
}


class MetricX(OutsideModel):
    """MetricX's error score from 0 to 25, negated so that higher is better."""

    def __init__(
        self, kind: str, name: str, device: str | None, dtype: str | None, revision: str | None
    ) -> None:
        self._order, reads_reference, limit = _KINDS[kind]
        revision = None if (revision or "").startswith(FOLDER) else revision
        config = hub.load_config(name, revision)
        if config.model_type != "mt5" or config.vocab_size <= _SCORE_TOKEN:
            raise ModelError(f"'{name}' is no MetricX model, which is an mT5")
        own = any(optional_file(name, f, revision) for f in ("tokenizer.json", "spiece.model"))
        self._network, self._tokenizer = hub.load_checkpoint(
            transformers.MT5ForConditionalGeneration,
            name,
            config,
            hub.pick_device(device),
            revision=revision,
            dtype=dtype,
            tokenizer_name=None if own else _TOKENIZER,
        )
        where = str(Path(name).absolute()) if Path(name).is_dir() else name
        used = str(self._network.dtype).removeprefix("torch.")
        id = ModelId(f"{kind}:{where}", revision_of(name, revision), used)
        super().__init__(id, reads_reference, limit - 1)  # their limit counts an end token

    def _length(self, row: Segment) -> int:
        return len(self._ids(row))

    def _ids(self, row: Segment) -> list[int]:
        texts = {"source": row.src, "candidate": row.mt, "reference": row.ref}
        said = " ".join(f"{name}: {texts[name]}" for name in self._order if texts[name] is not None)
        found = self._tokenizer(
            said, add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return list(found["input_ids"])

    @torch.inference_mode()
    def _scores(self, rows: Sequence[Segment]) -> Scores:
        network, scores = self._network, np.empty(len(rows))
        encoded = {"input_ids": [self._ids(row)[: self.limit] for row in rows]}
        with hub.memory_explained("use a smaller MetricX, or `dtype` bfloat16"):
            for places, inputs in padded_batches(self._tokenizer, encoded, network.device):
                start = inputs["input_ids"].new_zeros(len(places), 1)
                logits = network(**inputs, decoder_input_ids=start, use_cache=False).logits
                scores[places] = logits[:, 0, _SCORE_TOKEN].float().cpu().numpy()
        negated: Scores = 0 - scores.clip(0, _WORST)
        return negated
