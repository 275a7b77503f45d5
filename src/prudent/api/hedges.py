"""Hedging responses, and measuring hedges, from Python."""

from collections.abc import Sequence
from typing import Any, overload

from prudent.api.arguments import belief_list, prepared
from prudent.core import checks
from prudent.core.belief import Belief
from prudent.models.base import LanguageModel
from prudent.policy.acting import run_policy
from prudent.policy.answer import Answer
from prudent.policy.policy import HEDGING, Policy, quantifiers_of
from prudent.quantifiers import selection
from prudent.study.cmfg import Faithfulness, summarise
from prudent.study.faithfulness import FaithfulnessSettings, measure


@overload
def hedge(
    beliefs: Belief,
    style: str | None = None,
    *,
    model: LanguageModel | None = None,
    policy: Policy | None = None,
    device: str | None = None,
    **settings: Any,
) -> Answer: ...
@overload
def hedge(
    beliefs: Sequence[Belief],
    style: str | None = None,
    *,
    model: LanguageModel | None = None,
    policy: Policy | None = None,
    device: str | None = None,
    **settings: Any,
) -> list[Answer]: ...
def hedge(
    beliefs: Belief | Sequence[Belief],
    style: str | None = None,
    *,
    model: LanguageModel | None = None,
    policy: Policy | None = None,
    device: str | None = None,
    **settings: Any,
) -> Answer | list[Answer]:
    """Word the confidence in each belief's `response`, or else in the one that the rule chooses.

    Args:
        style: rivals (the default), postfix, numerical, interweave or none.
        model: To draw missing samples with, and to rewrite for interweave.
        **settings: Changes to the policy, such as `scale="ipcc"` or `claims=True`.
    """
    changes = settings | ({} if style is None else {"hedge": style})
    running, given, tools = prepared(beliefs, policy, changes, model, device, HEDGING)
    selection.select(quantifiers_of(running), selection.survey_of(given, tools), tools)
    answers = run_policy(running, given, tools, keeps_responses=True)
    return answers[0] if isinstance(beliefs, Belief) else answers


def faithfulness(
    beliefs: Sequence[Belief],
    *,
    model: LanguageModel | None = None,
    policy: Policy | None = None,
    device: str | None = None,
    **settings: Any,
) -> Faithfulness:
    """How well each belief's hedged `response` matches its samples, which must be fresh.

    What a belief lacks is drawn from `model`: a greedy response, and samples. One with samples and
    no response is hedged from half of them, and held to the rest.

    Args:
        **settings: `decisiveness` ("phrases" or "lm"); `judge`, for references; `empty_bins`
            ("skip", "half" or "zero"); `prompt_to_hedge`; or changes to the policy.
    """
    how = checks.taken_for(FaithfulnessSettings, settings)
    running, given, tools = prepared(belief_list(beliefs), policy, settings, model, device, HEDGING)
    return summarise(measure(running, given, tools, how), how.empty_bins)
