"""The commands that work through a file, row by row."""

from typing import Any

from prudent.cli import flags, messages
from prudent.cli.command import command, own
from prudent.cli.command import flags as declared
from prudent.core.settings.files import Input, Showing
from prudent.core.settings.policy import Scoring
from prudent.core.settings.sampling import Sampling

_DRY_RUN = own(
    "dry_run", "Print the requests and tokens that an endpoint would get, and send nothing.", bool
)


def _run(name: str, file: str, settings: dict[str, Any]) -> None:
    from prudent.api.files import run_file

    for line in messages.aligned(run_file(name, file, **settings).table):
        messages.say(line)


@command(
    _DRY_RUN,
    flags.COMMON,
    flags.MODEL,
    flags.SAMPLING,
    own(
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
    [*flags.COMMON, *declared("Options", Sampling, "seed"), *flags.RULE],
    declared("Choosing", Scoring, "extract"),
    declared("Seeing why", Showing),
    [*flags.MEANING, *flags.JUDGE, *flags.BATCH],
    declared("Input", Input, "samples", "logprobs", "references", "merge"),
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
