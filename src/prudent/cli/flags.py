"""Every flag, declared once, in groups that the commands share.

A flag left out is None, so that a policy file or the library supplies its default.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer


def _group(panel: str) -> Callable[..., Any]:
    def option(text: str, *names: str, metavar: str | None = None) -> Any:
        return typer.Option(
            *names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False
        )

    return option


_model, _sampling, _rule = _group("Model"), _group("Sampling"), _group("Choosing")
_meaning, _policy = _group("Meaning"), _group("Policy")
_input, _output = _group("Input"), _group("Output and workers")

Text: TypeAlias = str | None
Whole: TypeAlias = int | None
Number: TypeAlias = float | None

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="JSONL, JSON, CSV, TSV, xlsx, Parquet or plain text; - is standard input.",
    ),
]
Count = Annotated[
    Whole,
    typer.Option(
        "-n",
        metavar="N",
        help="Samples a prompt (10). Of saved samples, the first N; of plain text, N lines each.",
    ),
]
Device = Annotated[Text, typer.Option(help="Where models run, such as cpu or cuda:1.")]
DryRun = Annotated[bool, _model("Print the requests and count tokens; send nothing.", "--dry-run")]


@dataclass(frozen=True)
class ModelFlags:
    model: Annotated[
        Text,
        _model("A Hugging Face id, a folder, or an endpoint's name for a model.", "-m", "--model"),
    ] = None
    dtype: Annotated[Text, _model("float32, float16 or bfloat16.")] = None
    revision: Annotated[Text, _model("A branch, tag or commit on the hub.")] = None
    batch_memory: Annotated[Number, _model("For a batch's cache and logits (2).", metavar="GB")] = (
        None
    )
    base_url: Annotated[Text, _model("An OpenAI-compatible endpoint.", metavar="URL")] = None
    api_key_env: Annotated[
        Text, _model("The variable that holds its key (OPENAI_API_KEY).", metavar="NAME")
    ] = None
    concurrency: Annotated[Whole, _model("Requests in flight (8).")] = None
    timeout: Annotated[Number, _model("For one request (120).", metavar="SECONDS")] = None
    retries: Annotated[Whole, _model("Further tries of a failed request (5).")] = None


@dataclass(frozen=True)
class SamplingFlags:
    max_tokens: Annotated[Whole, _sampling("The most tokens in a sample (64).")] = None
    seed: Annotated[Whole, _sampling("The same seed gives the same samples (0).")] = None
    temperature: Annotated[
        Number, _sampling("1, the default, is the model's own distribution.")
    ] = None
    top_k: Annotated[Whole, _sampling("Keep the k likeliest tokens.")] = None
    top_p: Annotated[Number, _sampling("Keep the likeliest tokens that hold this mass.")] = None
    epsilon: Annotated[Number, _sampling("Keep tokens at least this likely.")] = None
    greedy: Annotated[bool, _sampling("Take the likeliest token each time.", "--greedy")] = False
    beam: Annotated[bool | None, _sampling("Beam search, N wide, for the N best.", "--beam")] = None
    length_penalty: Annotated[Number, _sampling("Rank beams by log-prob / length ** this (0).")] = (
        None
    )
    stop: Annotated[
        list[str] | None, _sampling(r"End before this string; repeatable. \n is a newline.")
    ] = None
    template: Annotated[
        Text, _sampling(r"Wraps the prompt: {prompt}, {context}. \n is a newline.")
    ] = None
    chat: Annotated[
        bool | None, _sampling("Use the model's chat template (yes).", "--chat/--no-chat")
    ] = None


@dataclass(frozen=True)
class RuleFlags:
    rule: Annotated[Text, _rule("mbr (default), map, majority or meaning.")] = None
    utility: Annotated[
        Text,
        _rule(
            "For mbr: chrf (default in decide), chrf++, bleu, rouge-1 (default elsewhere) to "
            "rouge-4, rouge-l or exact."
        ),
    ] = None
    tokenizer: Annotated[
        Text, _rule("For bleu: 13a (default), zh, intl, char, none, ja-mecab or ko-mecab.")
    ] = None
    diagonal: Annotated[
        bool | None,
        _rule("For mbr: a sample votes for itself too, as in mbrs.", "--diagonal/--leave-one-out"),
    ] = None


@dataclass(frozen=True)
class MeaningFlags:
    meaning: Annotated[
        Text, _meaning("How samples are compared: nli (default), or lexical, which needs no model.")
    ] = None
    nli_model: Annotated[Text, _meaning("A Hugging Face id or a folder.")] = None


@dataclass(frozen=True)
class PolicyFlags:
    policy: Annotated[Path | None, _policy("A policy file; other flags override it.")] = None
    quantifier: Annotated[
        Text,
        _policy("The confidence: agreement (default) or non-contradiction.", "-q", "--quantifier"),
    ] = None
    threshold: Annotated[
        Number, _policy("Abstain below this confidence. It certifies nothing.")
    ] = None
    hedge: Annotated[Text, _policy("postfix (default) or none.")] = None
    scale: Annotated[Text, _policy("The hedge's phrases: plain (default) or fut.")] = None


@dataclass(frozen=True)
class InputFlags:
    source: Annotated[
        Text,
        _input(
            "The prompts of plain-text samples, or a batch's requests.",
            "-s",
            "--source",
            metavar="FILE",
        ),
    ] = None
    column: Annotated[
        list[str] | None,
        _input("Your name for a field, such as prompt=Frage; repeatable.", metavar="FIELD=NAME"),
    ] = None
    input_format: Annotated[Text, _input("jsonl, json, csv, tsv, xlsx, parquet or lines.")] = None
    encoding: Annotated[Text, _input("Such as cp1251, where it cannot be told.")] = None
    sheet: Annotated[Text, _input("Of a workbook.")] = None


@dataclass(frozen=True)
class RunFlags:
    output: Annotated[
        Path | None, _output("Running the same command again resumes this file.", "-o", "--output")
    ] = None
    format: Annotated[Text, _output("jsonl, csv, tsv or lines; by default the extension's.")] = None
    overwrite: Annotated[bool, _output("Replace the output and start afresh.", "--overwrite")] = (
        False
    )
    workers: Annotated[
        Whole, _output("Processes, or with --ray actors; each loads the models.", metavar="K")
    ] = None
    ray: Annotated[
        Text,
        _output("Run on Ray: a new local cluster, or the one at ADDRESS.", metavar="[ADDRESS]"),
    ] = None
    batch_size: Annotated[Whole, _output("Rows worked on together.", metavar="ROWS")] = None


def given(*groups: Any) -> dict[str, Any]:
    """The flags of these groups that the user set."""
    return {
        name: value for group in groups for name, value in vars(group).items() if value is not None
    }


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each group's flags, and hand the command the groups."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    flat = [parameter for name, parameter in own.items() if name not in groups]
    for group in groups.values():
        flat += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def flattened(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    flattened.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return flattened
