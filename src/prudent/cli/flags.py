"""The groups of flags that commands share."""

from pathlib import Path

import click

from prudent.cli.command import Flag, flags_of, own_flag
from prudent.core.identity import ModelSpec
from prudent.core.settings.base import settings_of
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

JSON = own_flag("as_json", "Print the result as JSON.", bool)
RESPONSE = own_flag(
    "response",
    "The field with each row's own response, which is then the text that is scored.",
    metavar="FIELD",
)
QUANTIFIERS = own_flag(
    "quantifiers",
    "A score to compute: one that `prudent list` shows, or the set cheap or all.",
    is_list=True,
)
OVERWRITE = own_flag(
    "overwrite",
    "Write into an output that already exists. Your own files in a folder are kept.",
    bool,
)
REPORT = flags_of("Options", Showing, "report")
DEVICE = flags_of("Options", ModelSpec, "device")
COMMON = [*flags_of("Options", Sampling, "n"), *DEVICE]

MODEL = [
    Flag("Model", "model", settings_of(ModelSpec)["name"]),
    *flags_of("Model", ModelSpec, but=("name", "device")),
]
SAMPLING = [
    *flags_of("Sampling", Sampling, but=("n", "response_format")),
    *own_flag(
        "greedy", "Always take the likeliest token, instead of sampling.", bool, section="Sampling"
    ),
]
RULE = [
    *flags_of("Choosing", PolicySettings, "rule", "utility", "tokenizer", "diagonal"),
    *flags_of("Choosing", Choosing),
]
MEANING = [
    *flags_of("Comparing meanings", PolicySettings, "meaning", "nli_model", "reader"),
    *flags_of("Comparing meanings", Scoring, "precision"),
]
JUDGE = [
    *flags_of("Judge", Scoring, "judge_model"),
    *flags_of("Judge", ModelSpec, "base_url", "api_key_env", prefix="judge_"),
]
POLICY_FILE = own_flag(
    "policy",
    "A saved policy, as from `prudent calibrate`. Other flags override its settings.",
    Path,
    section="Policy",
)
POLICY = [*POLICY_FILE, *flags_of("Policy", PolicySettings, "early_stop", "vote_threshold")]
POLICY += flags_of("Policy", PolicySettings, "field_thresholds")
CHECKING = flags_of("Checking a reply", PolicySettings, "signals", "min_gain")
CLAIMS = flags_of("Policy", PolicySettings, "claims", "atomic")
ACTING = [
    *flags_of(
        "Policy", PolicySettings, "quantifier", "threshold", "withheld_text", "hedge", "scale"
    ),
    *CLAIMS,
    *flags_of("Policy", PolicySettings, "drop_below"),
]
LABELS = flags_of("Labels", LabelSettings)
INPUT = [*flags_of("Input", Input, "source", "after"), *flags_of("Input", TableSettings)]
OUTPUT = flags_of("Output", RunOptions, "output", "format", "overwrite")
WORKERS = flags_of("Workers", RunOptions, "workers", "ray", "batch_size")
BUDGET = flags_of("Budget", Budget)
THEN = [
    *own_flag(
        "then_model",
        "In a cascade, the model that answers where the first abstains. By default "
        "it is the one that the policy names.",
        section="Cascade",
    ),
    *flags_of("Cascade", ModelSpec, "base_url", "api_key_env", prefix="then_"),
]
THEN_FILE = own_flag(
    "then",
    "In a cascade, a file with the second model's samples for the same questions.",
    metavar="FILE",
    section="Cascade",
)

_QUANTIFYING = flags_of("Scoring", Scoring, but=["judge_model", "precision"])
_QUANTIFYING += flags_of("Scoring", Sampling, "stop")
SCORING = [*COMMON, *POLICY, *MODEL, *RULE, *MEANING, *_QUANTIFYING, *JUDGE]
ANSWERING = [*SCORING, *ACTING, *(flag for flag in SAMPLING if flag.name != "stop")]
STUDY = [*SCORING, *INPUT, *WORKERS]
BATCH = [*INPUT, *OUTPUT, *WORKERS]
