"""Tuning a language model, the reader, or an embedder of kinds of response."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prudent.api.arguments import FileName, PolicyLike, beliefs_for, input_for, pipeline_for
from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import settings_of, taken_for
from prudent.core.settings.tuning import ReaderSettings, Recipe, StructureSettings, TuneSettings
from prudent.formats.documents import require_writable
from prudent.formats.files import read_examples
from prudent.models.loading import require_local
from prudent.tune.stages import METHODS, Tuned, Tuning


def tune_model(
    method: str,
    beliefs: Sequence[Belief] | FileName,
    output: FileName,
    *,
    model: FileName | None = None,
    policy: PolicyLike = None,
    export: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    **settings: Any,
) -> Tuned:
    """Teach a model to hedge, or to give MBR's choice in one pass. The same call resumes.

    Args:
        method: fut, probe, sft or dpo.
        beliefs: Or a file of them. Those without samples are drawn from the model.
        output: The folder for the model; with `export`, a JSONL file for the dataset instead.
        model: A Hugging Face id or a folder; by default the one that drew the beliefs.
        overwrite: Also write into a folder that holds something else. Your own files stay.
        **settings: The flags of `prudent tune`, such as `hedge="numerical"`, `epochs=1`,
            `pairs="consecutive"` or `full=True`.
    """
    if checks.one_of("tuning method", method, METHODS) == "probe" and export:
        raise InputError("a probe has no dataset to export")
    if export:
        require_writable(Path(output), beliefs, ours=b"" if overwrite else rb'\{"prompt": ')
    recipe, how = taken_for(Recipe, settings), taken_for(TuneSettings, settings)
    rows = beliefs_for(beliefs, settings)
    if not isinstance(model, str | os.PathLike | None):
        checks.refuse("model", "a Hugging Face id or a folder", model)
    pipeline = pipeline_for(method, settings, policy, model, device)
    return Tuning(method, pipeline, recipe, how, Path(output), export, overwrite).run(rows)


def tune_structure(
    path: FileName,
    output: FileName,
    *,
    text: str = "text",
    label: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Tuned:
    """Train an embedder that groups texts by their kind, for the setting `structure`.

    Args:
        path: Each row has a text and a label, or a list of such objects.
        text: The field with the text.
        label: The field with its kind; by default label or act.
        **settings: The flags of `prudent tune structure`, such as `epochs=1`.
    """
    how, layout = taken_for(StructureSettings, settings), input_for(path, settings, "prompts")
    checks.fields_among("setting", settings, settings_of(StructureSettings))
    examples = read_examples(layout, text, label)
    require_local("tuning")
    from prudent.tune.structure import train_embedder

    return train_embedder(examples, Path(output), how, overwrite=overwrite)


def tune_reader(
    beliefs: Sequence[Belief] | FileName,
    output: FileName,
    *,
    overwrite: bool = False,
    **settings: Any,
) -> Tuned:
    """Adapt Prudent's reader to your own replies. Give the folder as the setting `reader`.

    Args:
        beliefs: Or a file of them. Each has a `context`, a `response` and a label.
        **settings: The flags of `prudent tune reader`, such as `label="ok"` or `epochs=1`.
    """
    how, rows = taken_for(ReaderSettings, settings), beliefs_for(beliefs, settings)
    checks.fields_among("setting", settings, settings_of(ReaderSettings))
    require_local("tuning")
    from prudent.tune import reader

    return reader.tune_reader(rows, Path(output), how, overwrite=overwrite)
