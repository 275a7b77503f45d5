"""The commands that sample, choose, score, answer, hedge, check, judge and serve."""

import sys
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from prudent.cli import flags, messages, studies
from prudent.cli.command import command, flags_of, own_flag
from prudent.core.errors import InputError, MissingExtraError
from prudent.core.identity import ModelSpec
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.base import taken_for
from prudent.core.settings.files import Input, Showing, TableSettings
from prudent.core.settings.policy import PolicySettings, Scoring
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.server import ServerSettings
from prudent.core.settings.studies import LabelSettings

_DRY_RUN = own_flag(
    "dry_run", "Print the requests and tokens that an endpoint would get, and send nothing.", bool
)


@command(
    own_flag(
        "context", "A passage for the model to answer from, which the answer is checked against."
    ),
    own_flag(
        "metadata",
        "The question's value for the field that the policy was calibrated --by.",
        dict,
        metavar="FIELD=VALUE",
    ),
    own_flag("clarify", "Ask you once what you mean, if the question seems ambiguous.", bool),
    flags_of("Options", PolicySettings, "ambiguity_threshold"),
    flags.JSON,
    flags.ANSWERING,
    flags.THEN,
    common="model base_url n context threshold policy hedge claims clarify as_json",
)
@click.argument("question")
def ask(question: str, clarify: bool = False, as_json: bool = False, **settings: Any) -> None:
    """Answer one question, and say how sure the model is.

    It shows the answer, its confidence and the other answers that the model gave.

    Example: prudent ask "Who wrote Hamlet?"
    """
    from prudent.api import arguments, verbs
    from prudent.report.chart import confidence_meaning, show_answer

    if "ambiguity_threshold" in settings and not clarify:
        raise InputError("--ambiguity-threshold applies to --clarify")
    model, reply_to = settings.pop("model", None), _reply_to if clarify else None
    answer = verbs.ask(model, question, clarify=reply_to, **settings)
    messages.end_progress()
    if as_json:
        warn_once(confidence_meaning(answer))
        messages.show_json({"id": 1, **answer.to_dict()})
    else:
        certified = answer.certified and arguments.pipeline_for("answer", {}, settings["policy"])
        show_answer(answer, str(certified.policy.calibration) if certified else None)


@command(
    _DRY_RUN,
    flags.COMMON,
    flags.MODEL,
    flags.SAMPLING,
    own_flag(
        "lp",
        "The language pair to translate, such as en-de. It changes the defaults to -n 32 "
        "--epsilon 0.02 --search 5.",
    ),
    flags.BUDGET,
    flags.BATCH,
    common="output model base_url n max_tokens temperature template columns dry_run overwrite",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def sample(file: str, **settings: Any) -> None:
    """Draw samples from a model for each prompt.

    A prompt with its samples is called a belief. Repeat the command with a larger -n to add more.

    Example: prudent sample questions.csv -n 20 -o beliefs.jsonl
    """
    _run("sample", file, settings)


@command(
    [*flags.COMMON, *flags_of("Options", Sampling, "seed"), *flags.RULE],
    flags_of("Choosing", Scoring, "extract"),
    flags_of("Seeing why", Showing),
    [*flags.MEANING, *flags.JUDGE, *flags.BATCH],
    flags_of("Input", Input, "samples", "logprobs", "references", "merge"),
    common="output rule utility n source lp references summary report overwrite",
    task="decide",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def decide(file: str, **settings: Any) -> None:
    """Choose the best candidate of each row.

    The default is minimum Bayes risk (MBR) decoding with chrF. With --lp, BLEU is mixed in.

    Example: prudent decide candidates.txt -n 20 --utility chrf -o best.txt
    """
    _run("decide", file, settings)


@command(
    flags.QUANTIFIERS,
    flags.RESPONSE,
    flags.SCORING,
    flags.BUDGET,
    flags.BATCH,
    common="output quantifiers response model base_url n meaning extract columns overwrite",
    task="quantify",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def quantify(file: str, **settings: Any) -> None:
    """Score how sure the model is about each row.

    Example: prudent quantify beliefs.jsonl -q semantic-entropy
    """
    _run("quantify", file, settings)


@command(
    _DRY_RUN,
    flags.ANSWERING,
    flags.THEN_FILE,
    flags.THEN,
    flags.BUDGET,
    flags.BATCH,
    common="output model base_url n threshold policy hedge claims columns overwrite",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def answer(file: str, **settings: Any) -> None:
    """Answer or abstain on each row. Samples are drawn for the rows that have none.

    Example: prudent answer questions.csv --threshold 0.5 -o answers.csv
    """
    _run("answer", file, settings)


@command(
    flags.RESPONSE,
    flags.REPORT,
    flags.ANSWERING,
    [*flags.THEN_FILE, *flags.THEN],
    flags.BUDGET,
    flags.BATCH,
    common="output response hedge scale claims report model base_url n overwrite",
    task="hedge",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def hedge(file: str, **settings: Any) -> None:
    """Say how sure the model is of each response. A row without one gets the best sample.

    Example: prudent hedge beliefs.jsonl --style postfix
    """
    _run("hedge", file, settings)


@command(
    own_flag(
        "response", "The field with each row's reply. By default it is 'response'.", metavar="FIELD"
    ),
    own_flag(
        "n", "The most samples to draw for one reply. It may be 0. Default: 10.", int, metavar="N"
    ),
    [*flags.DEVICE, *flags.POLICY_FILE, *flags.CHECKING],
    flags_of("Policy", PolicySettings, "threshold", "field_thresholds", "quantifier"),
    own_flag(
        "model",
        "The model that wrote the replies, which reviews them and gives samples. Without one, no "
        "request is sent.",
        section="Model",
    ),
    [*flags.MODEL[1:], *flags.SAMPLING, *flags.MEANING, *flags.JUDGE],
    flags_of("Scoring", Scoring, "extract", "grounding", "ignore_fields"),
    flags.BUDGET,
    flags.BATCH,
    common="output response model base_url n threshold policy signals columns overwrite",
    task="check",
    epilog="FILE is JSONL, JSON, CSV, TSV, xlsx or Parquet; - is standard input.",
)
@flags.file
def check(file: str, **settings: Any) -> None:
    """Give a verdict on each row's own reply.

    A reply is held against its documents. With a model, one in doubt is reviewed and sampled.

    Example: prudent check replies.jsonl --threshold 0.7 -o verdicts.jsonl
    """
    _run("check", file, settings)


@command(
    [*flags.RESPONSE, *flags.DEVICE],
    own_flag(
        "label",
        "The field with people's labels, which the judge's verdicts are compared with. By default "
        "it is 'correct'.",
        metavar="FIELD",
    ),
    own_flag(
        "extract",
        "Judge only the part of each response that this parser finds, such as number or json:city.",
        is_list=True,
    ),
    [*flags_of("Judge", LabelSettings, "judge"), *flags_of("Judge", PolicySettings, "nli_model")],
    [*flags.JUDGE, *flags_of("Input", TableSettings), *flags.OUTPUT, *flags.WORKERS],
    common="output judge response label extract judge_model columns overwrite",
    epilog="FILE is JSONL, JSON, CSV, TSV, xlsx or Parquet; - is standard input.",
)
@flags.file
def judge(file: str, **settings: Any) -> None:
    """Judge each response against its gold answers.

    A row has a question, a response and references. The default judge needs no model.

    Example: prudent judge replies.csv -o verdicts.csv
    """
    _run("judge", file, settings)


@command(
    own_flag(
        "group",
        "The field that names a run's task. Runs of one task are compared with each other.",
        metavar="FIELD",
    ),
    own_flag(
        "policy",
        "A policy from `prudent calibrate --runs`, which says which runs need no person.",
        Path,
    ),
    [*flags_of("Input", TableSettings), *flags.OUTPUT, *flags.WORKERS],
    common="output group policy columns workers overwrite",
    epilog="FILE is JSONL, JSON, CSV, TSV, xlsx or Parquet; - is standard input.",
)
@flags.file
def runs(file: str, **settings: Any) -> None:
    """Score agents' finished runs, and rank their steps.

    A row has `messages`, and may list in `write_calls` the ids of the calls that change something.
    No model is needed.

    Example: prudent runs runs.jsonl --group task -o scored.jsonl
    """
    _run("runs", file, settings)


@command(
    flags_of("Serving", ServerSettings),
    own_flag(
        "fallback_model",
        "The model that answers the requests on which the policy abstains.",
        section="Fallback",
    ),
    flags_of("Fallback", ModelSpec, "base_url", "api_key_env", prefix="fallback_"),
    flags.ANSWERING,
    flags.CHECKING,
    flags.THEN,
    common="model base_url threshold policy n hedge host port shadow fallback_model",
)
def serve(**settings: Any) -> None:
    """Add a confidence to replies, behind OpenAI's API.

    Example: prudent serve -m llama --base-url http://localhost:8080/v1 --threshold 0.6
    """
    from prudent.api.serving import served_models

    serving = taken_for(ServerSettings, settings)
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise MissingExtraError("the server", "serve")
    from prudent.server import listening
    from prudent.server.service import Service

    source, fallback, passes = served_models(serving, **settings)

    def started(url: str) -> None:
        replies = "passing the upstream's replies through" if passes else "choosing among samples"
        messages.say(f"serving on {url}; {replies}; the API is at {url}/v1")
        if serving.log:
            messages.say(f"see the traffic, and label it, at {url}/traffic")

    def offer(verb: str, log: object, own: Mapping[str, object]) -> str:
        """Word a study of the log, with those of the server's flags that the study takes too."""
        taken = {flag.name for flag in getattr(studies, verb).params}
        return scope.call(verb, log, {n: v for n, v in settings.items() if n in taken} | {**own})

    scope = current_scope()
    service = partial(Service, source, serving, fallback, passes_through=passes, offer=offer)
    listening.serve(service, serving, started)


def _reply_to(question: str) -> str:
    messages.say(question)
    return sys.stdin.readline()


def _run(name: str, file: str, settings: dict[str, Any]) -> None:
    from prudent.api.files import run_file

    for line in messages.aligned(run_file(name, file, **settings).table):
        messages.say(line)
