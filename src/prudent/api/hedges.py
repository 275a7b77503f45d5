"""Hedging responses, and measuring hedges, from Python."""

import os
from collections.abc import Sequence
from typing import Any, overload

from prudent.api.arguments import FileName, ModelLike, PolicyLike, beliefs_for, pipeline_for
from prudent.api.verbs import answered
from prudent.beliefs.belief import Belief
from prudent.core.settings.base import taken_for
from prudent.core.settings.studies import FaithfulnessSettings
from prudent.formats.files import read_beliefs, with_samples_of
from prudent.policy.answer import Answer
from prudent.study.faithfulness import Faithfulness, as_shown, measure, summarise


@overload
def hedge(beliefs: Belief, style: str | None = None, **settings: Any) -> Answer: ...
@overload
def hedge(beliefs: Sequence[Belief], style: str | None = None, **settings: Any) -> list[Answer]: ...
def hedge(
    beliefs: Belief | Sequence[Belief],
    style: str | None = None,
    *,
    model: ModelLike = None,
    policy: PolicyLike = None,
    device: str | None = None,
    **settings: Any,
) -> Answer | list[Answer]:
    """Word the confidence in each belief's `response`, or else in the one that the rule chooses.

    Args:
        style: natural (the default), rivals, postfix, numerical, interweave or none.
        model: To draw missing samples with, and to rewrite for interweave.
        **settings: Changes to the policy, such as `scale="ipcc"` or `claims=True`.
    """
    changes = settings | ({} if style is None else {"hedge": style})
    return answered("hedge", beliefs, changes, policy, model, device)


def faithfulness(
    beliefs: Sequence[Belief] | FileName,
    *,
    samples: FileName | None = None,
    model: ModelLike = None,
    policy: PolicyLike = None,
    device: str | None = None,
    **settings: Any,
) -> Faithfulness:
    """How well each belief's hedged `response` matches its samples, which must be fresh.

    What a belief lacks is drawn from `model`: a greedy response, and samples. One with samples and
    no response is hedged from half of them, and held to the rest.

    Args:
        samples: A file of fresh beliefs, matched with these by id.
        **settings: `decisiveness` ("phrases" or "lm"); `judge`, for references; `empty_bins`
            ("skip", "half" or "zero"); `prompt_to_hedge`; or changes to the policy.
    """
    how = taken_for(FaithfulnessSettings, settings)
    rows = beliefs_for(beliefs, settings, "prompts")
    pipeline = pipeline_for("faithfulness", settings, policy, model, device)
    if samples is not None:
        fresh = read_beliefs(samples, n=pipeline.first_n)
        rows = with_samples_of(map(as_shown, rows), fresh, os.fspath(samples))
    if isinstance(beliefs, str | os.PathLike):
        pipeline = pipeline.with_model()
    return summarise(measure(pipeline, rows, how), how.empty_bins)
