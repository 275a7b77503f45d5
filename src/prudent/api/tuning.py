"""Tuning a language model from Python."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prudent.api.arguments import prepared
from prudent.core import checks
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.settings.tuning import Tuned, TuneSettings
from prudent.models.loading import ModelSpec
from prudent.policy.policy import Policy
from prudent.tune.examples import Recipe
from prudent.tune.stages import METHODS, Tuning


def tune_model(
    method: str,
    beliefs: Sequence[Belief],
    output: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    policy: Policy | None = None,
    export: bool = False,
    device: str | None = None,
    **settings: Any,
) -> Tuned:
    """Teach a model to hedge, or to give MBR's choice in one pass. The same call resumes.

    Args:
        method: fut, probe, sft or dpo.
        beliefs: Those without samples are drawn from the model.
        output: The folder for the model; with `export`, a JSONL file for the dataset instead.
        model: A Hugging Face id or a folder; by default the one that drew the beliefs.
        **settings: The flags of `prudent tune`, such as `hedge="numerical"`, `epochs=1`,
            `pairs="consecutive"` or `full=True`.
    """
    _, default, _ = METHODS[checks.one_of("tuning method", method, METHODS)]
    if export and method == "probe":
        raise InputError("a probe has no dataset to export")
    recipe, how = checks.taken_for(Recipe, settings), checks.taken_for(TuneSettings, settings)
    running, given, _ = prepared(beliefs, policy, settings, None, device, default)
    named = os.fspath(model) if isinstance(model, os.PathLike) else model
    options = None if named is None else ModelSpec(name=named, device=device)
    tuning = Tuning(method, running, options, device, recipe, how)
    return tuning.run(given, Path(output), exports=export)
