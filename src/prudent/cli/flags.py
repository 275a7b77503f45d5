"""The groups of flags that commands share."""

from pathlib import Path

import click

from prudent.cli.command import Flag, flags, own
from prudent.core.identity import ModelSpec
from prudent.core.settings.base import Setting, settings_of
from prudent.core.settings.files import Budget, Input, RunOptions, Showing, TableSettings
from prudent.core.settings.policy import Choosing, PolicySettings, Scoring
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.studies import LabelSettings

ABOUT_FILE = "FILE is JSONL, JSON, CSV, TSV, xlsx, Parquet or plain text; - is standard input."

file = click.argument("file")
folder = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="The folder to write the result to.",
)

JSON = own("as_json", "Print the result as JSON.", bool)
RESPONSE = own(
    "response",
    "The field with each row's own response, which is then the text that is scored.",
    metavar="FIELD",
)
QUANTIFIERS = own(
    "quantifiers",
    "A score to compute: one that `prudent list` shows, or the set cheap or all.",
    is_list=True,
)
OVERWRITE = own(
    "overwrite",
    "Write into an output that already exists. Your own files in a folder are kept.",
    bool,
)
REPORT = flags("Options", Showing, "report")
DEVICE = flags("Options", ModelSpec, "device")
COMMON = [*flags("Options", Sampling, "n"), *DEVICE]

MODEL = [
    Flag("Model", "model", settings_of(ModelSpec)["name"]),
    *flags("Model", ModelSpec, but=("name", "device")),
]
SAMPLING = [
    *flags("Sampling", Sampling, but=("n", "response_format")),
    Flag(
        "Sampling",
        "greedy",
        Setting(None, "Always take the likeliest token, instead of sampling.", kind=bool),
    ),
]
RULE = [
    *flags("Choosing", PolicySettings, "rule", "utility", "tokenizer", "diagonal"),
    *flags("Choosing", Choosing),
]
MEANING = [
    *flags("Comparing meanings", PolicySettings, "meaning", "nli_model"),
    *flags("Comparing meanings", Scoring, "precision"),
]
JUDGE = [
    *flags("Judge", Scoring, "judge_model"),
    *flags("Judge", ModelSpec, "base_url", "api_key_env", prefix="judge_"),
]
POLICY_FILE = [
    Flag(
        "Policy",
        "policy",
        Setting(
            None,
            "A saved policy, as from `prudent calibrate`. Other flags override its settings.",
            kind=Path,
        ),
    )
]
POLICY = [*POLICY_FILE, *flags("Policy", PolicySettings, "early_stop", "vote_threshold")]
CLAIMS = flags("Policy", PolicySettings, "claims", "atomic")
ACTING = [
    *flags("Policy", PolicySettings, "quantifier", "threshold", "withheld_text", "hedge", "scale"),
    *CLAIMS,
    *flags("Policy", PolicySettings, "drop_below"),
]
LABELS = flags("Labels", LabelSettings)
INPUT = [*flags("Input", Input, "source"), *flags("Input", TableSettings)]
OUTPUT = flags("Output", RunOptions, "output", "format", "overwrite")
WORKERS = flags("Workers", RunOptions, "workers", "ray", "batch_size")
BUDGET = flags("Budget", Budget)
THEN = [
    Flag(
        "Cascade",
        "then_model",
        Setting(
            None,
            "In a cascade, the model that answers where the first abstains. By default "
            "it is the one that the policy names.",
        ),
    ),
    *flags("Cascade", ModelSpec, "base_url", "api_key_env", prefix="then_"),
]
THEN_FILE = [
    Flag(
        "Cascade",
        "then",
        Setting(
            None,
            "In a cascade, a file with the second model's samples for the same questions.",
            metavar="FILE",
        ),
    )
]

_QUANTIFYING = flags("Scoring", Scoring, but=["judge_model", "precision"])
_QUANTIFYING += flags("Scoring", Sampling, "stop")
SCORING = [*COMMON, *POLICY, *MODEL, *RULE, *MEANING, *_QUANTIFYING, *JUDGE]
ANSWERING = [*SCORING, *ACTING, *(flag for flag in SAMPLING if flag.name != "stop")]
STUDY = [*SCORING, *INPUT, *WORKERS]
BATCH = [*INPUT, *OUTPUT, *WORKERS]
