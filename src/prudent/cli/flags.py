"""Every flag, declared once, in groups that the commands share.

A flag left out is None, so that a policy file or the library supplies its default.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import click

from prudent.cli.groups import flag

ABOUT_FILE = "FILE is JSONL, JSON, CSV, TSV, xlsx, Parquet or plain text; - is standard input."

response = click.option("--response", metavar="FIELD", help="The field with the text to judge.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
output_folder = click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="A folder."
)


def quantifiers(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    text = f"One that `prudent list` shows, or the set cheap or all; repeatable ({default})."
    return click.option("-q", "--quantifier", "quantifiers", multiple=True, help=text)


@dataclass(frozen=True)
class CommonFlags:
    """Options"""

    n: int | None = flag(
        "Samples a prompt (10; to hedge or tune, 20). "
        "Of saved samples, the first N; of plain text, N lines each.",
        "-n",
        metavar="N",
    )
    device: str | None = flag("Where models run, such as cpu or cuda:1.")


@dataclass(frozen=True)
class ModelFlags:
    """Model"""

    model: str | None = flag(
        "A Hugging Face id, a folder, or an endpoint's model.", "-m", "--model"
    )
    dtype: str | None = flag("float32, float16 or bfloat16.")
    revision: str | None = flag("A branch, tag or commit on the hub.")
    batch_memory: float | None = flag("For a batch's cache and logits (2).", metavar="GB")
    base_url: str | None = flag("An OpenAI-compatible endpoint.", metavar="URL")
    api_key_env: str | None = flag("The variable with its key (OPENAI_API_KEY).", metavar="NAME")
    concurrency: int | None = flag("Requests in flight (8).")
    timeout: float | None = flag("For one request (120).", metavar="SECONDS")
    retries: int | None = flag("Further tries of a failed request (5).")


@dataclass(frozen=True)
class SamplingFlags:
    """Sampling"""

    max_tokens: int | None = flag("The most tokens in a sample (64).")
    seed: int | None = flag("The same seed gives the same samples (0).")
    temperature: float | None = flag("1, the default, is the model's own distribution.")
    top_k: int | None = flag("Keep the k likeliest tokens.")
    top_p: float | None = flag("Keep the likeliest tokens that hold this mass.")
    epsilon: float | None = flag("Keep tokens at least this likely.")
    greedy: bool | None = flag("Take the likeliest token each time.")
    beam: bool | None = flag("Beam search, N wide, for the N best.")
    length_penalty: float | None = flag("Rank beams by log-probability / length ** this (0).")
    stop: tuple[str, ...] | None = flag(r"End before this string; repeatable. \n is a newline.")
    template: str | None = flag(r"Wraps the prompt: {prompt}, {context}. \n is a newline.")
    chat: bool | None = flag("Use the model's chat template (yes).", "--chat/--no-chat")


@dataclass(frozen=True)
class RuleFlags:
    """Choosing"""

    rule: str | None = flag("mbr (default), or another that `prudent list` shows.")
    utility: str | None = flag(
        "chrf (default in decide), rouge-1 (elsewhere), bleu, bertscore[:MODEL], cosine[:MODEL], "
        "comet[:METRIC[@SIGMAS]], python:FILE:FUNCTION, "
        "'0.3*chrf + 0.7*cosine', or another that `prudent list` shows."
    )
    tokenizer: str | None = flag(
        "For bleu: 13a (default), zh, intl, char, none, ja-mecab, ko-mecab."
    )
    diagonal: bool | None = flag(
        "For mbr: a sample votes for itself too, as in mbrs (no).", "--diagonal/--leave-one-out"
    )
    weights: str | None = flag("Samples vote by count (default), model or model-per-word.")
    drop: tuple[str, ...] | None = flag("Never choose these: cut-off, empty, copy, markup.")
    budget: int | None = flag("For mbr: utility calls a row; exact if that fits.", metavar="CALLS")
    subset: int | None = flag("For n-by-s: the samples that vote (32).")
    coarse: str | None = flag("For coarse-to-fine: the cheap utility (chrf).")
    keep: int | None = flag("For coarse-to-fine: the finalists (16).")
    alpha: float | None = flag("For pruning: 1 drops nobody (0.99).")
    centroids: int | None = flag("For centroids and medoids: how many (8).")
    fraction: float | None = flag("For low-rank: the share of pairs to score (0.125).")
    rank: int | None = flag("For low-rank (4).")
    cutoff: float | None = flag("For cutoff: lower utilities count as 0 (the upper quartile).")
    structure: str | None = flag("For structure-*: an embedder, classifier:MODEL or field:NAME.")
    silhouette: float | None = flag("For structure-clusters: below this, one cluster (0.2).")
    likeness: float | None = flag("For structure-weights: below this, no vote (0).")


@dataclass(frozen=True)
class MeaningFlags:
    """Comparing meanings"""

    meaning: str | None = flag("nli (default), or lexical, which needs no model.")
    nli_model: str | None = flag("A Hugging Face id or a folder.")


@dataclass(frozen=True)
class JudgeFlags:
    """Judge"""

    judge_model: str | None = flag("The language model that judges; by default -m.")
    judge_base_url: str | None = flag("Its endpoint, if it is not local.", metavar="URL")
    judge_api_key_env: str | None = flag("The variable with that one's key.", metavar="NAME")


@dataclass(frozen=True)
class ScoringFlags:
    """Scoring"""

    extract: str | None = flag(
        "Compare only a part of each sample: number, choice, json[:FIELD] or regex:PATTERN."
    )
    clusters: str | None = flag("Each sample's stored meaning cluster.", metavar="FIELD")
    verdicts: str | None = flag("For probar: each sample's stored adequacy.", metavar="FIELD")
    adequacy_judge: str | None = flag("For probar: lm (default), nli or reward.")
    reward_model: str | None = flag("For the adequacy judge reward.")
    similarity_model: str | None = flag("For sar and cocoa: a cross-encoder.")
    embedding_model: str | None = flag("For embedding-eigenscore.")
    judging: JudgeFlags = field(default_factory=JudgeFlags)


@dataclass(frozen=True)
class PolicyFlags:
    """Policy"""

    policy: Path | None = flag("A policy file; other flags override it.")
    early_stop: bool | None = flag(
        "Stop short of N samples once the vote is settled (no).", "--early-stop/--no-early-stop"
    )
    vote_threshold: float | None = flag(
        "For that: the share of the vote that an answer needs (--threshold; 0.6 when calibrating)."
    )


@dataclass(frozen=True)
class AnswerFlags:
    """Policy"""

    quantifier: str | None = flag(
        "The confidence: agreement (default in ask, answer and serve), non-contradiction "
        "(elsewhere), or another from 0 to 1.",
        "-q",
        "--quantifier",
    )
    threshold: float | None = flag("Abstain below this confidence. It certifies nothing.")
    hedge: str | None = flag(
        "rivals (default), postfix, numerical, interweave or none.", "--style", "--hedge"
    )
    scale: str | None = flag("The hedge's phrases: plain (default), fut, survey, ipcc or a file.")
    claims: bool | None = flag("A long answer: hedge each claim by its own support.")
    drop_below: float | None = flag("Leave out claims with less support.", metavar="SHARE")


@dataclass(frozen=True)
class LabelFlags:
    """Labels"""

    judge: str | None = flag(
        "Against references: contains (default), exact, f1, rouge-l, number, nli or lm."
    )
    label: str | None = flag("Stored labels: the response's, or each sample's.", metavar="FIELD")
    marks: str | None = flag("A marked sheet from `prudent label`.", metavar="FILE")
    group: str | None = flag("Rows that belong together; by default a question's.", metavar="FIELD")


@dataclass(frozen=True)
class TargetFlags:
    """Target"""

    risk: float | None = flag("The share of answers that may be wrong.")
    delta: float | None = flag("The chance that this promise is untrue (0.1).")
    cost_wrong: float | None = flag("In place of --risk: the cost of a wrong answer,")
    cost_silence: float | None = flag("and that of none. This certifies nothing.")
    calibrator: str | None = flag("logistic (default) or isotonic.")


@dataclass(frozen=True)
class InputFlags:
    """Input"""

    source: str | None = flag(
        "The prompts of plain-text samples, or a batch's requests.",
        "-s",
        "--source",
        metavar="FILE",
    )
    column: tuple[str, ...] | None = flag(
        "Your name for a field, such as prompt=Frage; repeatable.", metavar="FIELD=NAME"
    )
    input_format: str | None = flag("jsonl, json, csv, tsv, xlsx, parquet or lines.")
    encoding: str | None = flag("Such as cp1251, where it cannot be told.")
    sheet: str | None = flag("Of a workbook.")


@dataclass(frozen=True)
class OutputFlags:
    """Output"""

    output: Path | None = flag("The same command run again resumes this file.", "-o", "--output")
    format: str | None = flag("jsonl, csv, tsv or lines; by default the extension's.")
    overwrite: bool | None = flag("Replace the output and start afresh.")


@dataclass(frozen=True)
class WorkerFlags:
    """Workers"""

    workers: int | None = flag(
        "Processes, or with --ray actors; each loads the models.", metavar="K"
    )
    ray: str | None = flag(
        "Run on Ray: a new local cluster, or the one at ADDRESS.",
        metavar="[ADDRESS]",
        is_flag=False,
        flag_value="local",
    )
    batch_size: int | None = flag("Rows worked on together.", metavar="ROWS")


@dataclass(frozen=True)
class StudyFlags:
    """The groups of every command that studies saved beliefs."""

    common: CommonFlags
    policy: PolicyFlags
    rule: RuleFlags
    meaning: MeaningFlags
    scoring: ScoringFlags
    model: ModelFlags
    input: InputFlags
    workers: WorkerFlags


@dataclass(frozen=True)
class AnsweringFlags:
    """The groups of every command that runs a whole policy."""

    common: CommonFlags
    policy: PolicyFlags
    answer: AnswerFlags
    model: ModelFlags
    sampling: SamplingFlags
    rule: RuleFlags
    meaning: MeaningFlags
    scoring: ScoringFlags
