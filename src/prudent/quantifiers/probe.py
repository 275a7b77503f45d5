"""A confidence from one response alone, by a regressor on the hidden states of its model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prudent.core import checks
from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec, difference
from prudent.core.stats.arrays import Scores
from prudent.formats.documents import RECORD, TUNED_MODEL, read_document
from prudent.models.base import LanguageModel, OpenModel, ScoringModel, require_prompt
from prudent.models.loading import ModelSource, identify
from prudent.quantifiers.base import Values
from prudent.quantifiers.toolkit import Toolkit

LIKELIHOOD_FEATURES = 3


def probe(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """What `prudent tune probe` learned to expect of the samples' agreement."""
    model, stored = tools.generator(), stored_probe(tools.model)
    weights = np.array(
        [checks.number("a weight", w) for w in checks.items("weights", stored.get("weights"))]
    )
    rows = [features_of(model, b, [text])[0] for b, text in zip(beliefs, responses, strict=True)]
    if len(rows[0]) != len(weights):
        raise InputError("the probe in this folder is for another model")
    bias = checks.number("bias", stored.get("bias"))
    return [float(value) for value in np.clip(np.array(rows) @ weights + bias, 0, 1)]


def stored_probe(source: ModelSource | None) -> dict[str, Any]:
    """Empty unless the model is a folder that holds one."""
    if source is None:
        return {}
    name = source.name if isinstance(source, ModelSpec) else identify(source).name
    record = Path(name, RECORD)
    stored = read_document(record, *TUNED_MODEL).get("probe") if record.is_file() else None
    return stored if isinstance(stored, dict) else {}


def features_of(model: LanguageModel, belief: Belief, responses: Sequence[str]) -> Scores:
    """Each response's last state; then its probability, and its mean and least token's."""
    if not (isinstance(model, OpenModel) and isinstance(model, ScoringModel)):
        raise InputError("a probe reads hidden states, which only a local model gives")
    drawn_by = belief.origin and not difference(
        belief.origin.id.to_dict(), identify(model).to_dict()
    )
    known = {s.text.strip(): s for s in belief.samples if drawn_by and s.token_logprobs}
    if new := [text for text in responses if text not in known]:
        sampling = belief.origin.sampling if belief.origin else None
        scored = model.score(require_prompt(belief), new, context=belief.context, sampling=sampling)
        known |= dict(zip(new, scored, strict=True))
    states = model.hidden_states(replace(belief, samples=tuple(map(Sample, responses))))
    logs = [np.array(known[text].token_logprobs) for text in responses]
    return np.hstack([states, np.exp([[own.sum(), own.mean(), own.min()] for own in logs])])
