"""The settings of a policy. The names of parts are checked by `Policy`, which knows them."""

from dataclasses import dataclass
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import Own, Settings, setting
from prudent.core.settings.defaults import (
    DEFAULT_EMBEDDING_MODEL,
    DEFAULT_NLI_MODEL,
    DEFAULT_SIMILARITY_MODEL,
)
from prudent.core.settings.sampling import Sampling

MEANINGS = ("auto", "nli", "nli-plain", "overlap", "lm", "lexical")
STYLES = ("natural", "rivals", "postfix", "numerical", "interweave", "none")

# Left to itself a chat model rambles, and no two of its samples mean quite the same.
BRIEFLY = "{prompt}\nAnswer in one short sentence."
_BRIEFLY = Sampling(template=BRIEFLY)

_FILTERS = (
    *("cut-off", "empty", "copy", "markup", "checks", "language", "placeholder", "number"),
    *("repetition", "omission", "addition", "negation", "term"),
)


def _share(default: float | None, help: str) -> Any:
    return setting(default, help, low=0, high=1)


@dataclass(frozen=True, kw_only=True)
class Choosing(Settings):
    """How a rule goes about choosing. Setting one that the rule does not read is an error."""

    drop: tuple[str, ...] = setting((), "Never choose these", choices=_FILTERS, called="filter")
    lp: str | None = setting(None, "Of translations, such as en-de; the checks then filter them.")
    glossary: str | None = setting(None, "Terms that translations must use.", metavar="FILE")
    checks: bool = setting(True, "Use the checks for the utility comet, and markup.")
    weights: str = setting("count", "Samples vote by", choices=("count", "model", "model-per-word"))
    budget: int | None = setting(None, "For mbr: the most utility calls for a row.", low=10)
    subset: int = setting(32, "For n-by-s: how many samples vote.", low=2)
    coarse: str | Own = setting("chrf", "For coarse-to-fine: the cheap utility.")
    keep: int = setting(16, "For coarse-to-fine: the finalists.", low=1)
    alpha: float = _share(0.99, "For pruning: 1 drops no candidate, and less drops more.")
    centroids: int = setting(8, "For centroids and medoids: how many.", low=1)
    fraction: float = _share(0.125, "For low-rank: the share of pairs to score.")
    rank: int = setting(4, "For low-rank.", low=1, high=64)
    cutoff: float | None = setting(None, "For cutoff: less counts as 0; else the upper quartile.")
    structure: str | None = setting(
        None, "For those rules: EMBEDDER, classifier:MODEL, field:NAME."
    )
    silhouette: float = setting(
        0.2, "For structure-clusters: lower is one cluster.", low=-1, high=1
    )
    likeness: float = _share(0.0, "For structure-weights: less alike than this gives no vote.")

    def __post_init__(self) -> None:
        named = [self.drop] if isinstance(self.drop, str) else checks.texts("drop", self.drop)
        vars(self)["drop"] = [name.strip() for listed in named for name in listed.split(",")]
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class Scoring(Settings):
    """The models and stored fields behind the quantifiers. A model is loaded only if it is used."""

    extract: tuple[str, ...] | str | None = setting(
        "auto",
        "Read each sample by these parsers, in order: auto, none, or one that `prudent list` "
        "shows, such as number, choice, json[:FIELD] or regex:PATTERN.",
        metavar="PARSER",
    )
    clusters: str | None = setting(None, "Each sample's stored meaning cluster.", metavar="FIELD")
    verdicts: str | None = setting(None, "For probar: each sample's adequacy.", metavar="FIELD")
    adequacy_judge: str | None = setting(
        None,
        "For probar, lm unless given",
        choices=("lm", "nli", "reward"),
        called="adequacy judge",
    )
    judge_model: str | Own = setting(None, "The model that judges; else the one that answers.")
    reward_model: str | None = setting(None, "For the adequacy judge reward: a classifier.")
    similarity_model: str = setting(DEFAULT_SIMILARITY_MODEL, "For sar and cocoa: a cross-encoder.")
    embedding_model: str = setting(DEFAULT_EMBEDDING_MODEL, "For embedding-eigenscore.")
    precision: str = setting(
        "auto",
        "Of the default NLI and BERTScore models; auto is int8 on a CPU",
        choices=("auto", "int8", "float32"),
    )
    grounding: bool = setting(True, "Hold an answer against its row's context.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(forms := self.extract, tuple) and len(forms) < 2:
            vars(self)["extract"] = forms[0] if forms else None
        if self.extract == "none":
            vars(self)["extract"] = None
        judge = self.judge_model
        if not (isinstance(judge, str | Settings | None) or hasattr(judge, "draw")):
            checks.refuse("`judge_model`", "a name or a model", judge)
        if self.adequacy_judge is not None and self.verdicts is not None:
            raise InputError("stored verdicts stand in for an adequacy judge; give only one")
        if (self.adequacy_judge == "reward") != (self.reward_model is not None):
            raise InputError("the adequacy judge reward and a reward model go together; give both")

    def to_dict(self) -> dict[str, Any]:
        """As JSON types. Of the judge, only its name is kept."""
        judge = self.judge_model
        name = judge.origin(Sampling()).model if hasattr(judge, "origin") else judge
        return vars(self) | {"judge_model": getattr(name, "name", name)}


GROUPS: dict[str, Any] = {"sampling": _BRIEFLY, "choosing": Choosing(), "scoring": Scoring()}


@dataclass(frozen=True, kw_only=True)
class PolicySettings(Settings):
    """Besides these, a policy holds a `Sampling`, a `Choosing` and a `Scoring`."""

    model: str | None = setting(None, "The model to load where none is named.")
    sampling: Sampling = _BRIEFLY
    early_stop: bool = setting(False, "Stop short of n samples once their vote is settled.")
    vote_threshold: float | None = _share(
        None, "For that: the share that a meaning needs; else the threshold. calibrate fits it."
    )
    ambiguity_threshold: float | None = _share(
        None, "With clarify: ask back above this; else 0.5. calibrate --ask-back fits it."
    )
    rule: str = setting("mbr", "What chooses the response: one that `prudent list` shows.")
    utility: str | Own = setting(
        "rouge-1",
        "For mbr and its kin: one that `prudent list` shows, such as chrf, bertscore[:MODEL], "
        "comet[:METRIC[@SIGMAS]] or python:FILE:FUNCTION; or a mixture: '0.3*chrf + 0.7*cosine'.",
    )
    tokenizer: str | None = setting(
        None, "For bleu: 13a, zh, intl, char, none, ja-mecab, ko-mecab."
    )
    diagonal: bool = setting(False, "For mbr: a sample votes for itself too, as in mbrs.")
    choosing: Choosing = Choosing()
    meaning: str | Own = setting("auto", "How samples are compared", choices=MEANINGS)
    nli_model: str | Own = setting(DEFAULT_NLI_MODEL, "A Hugging Face id or a folder.")
    scoring: Scoring = Scoring()
    quantifier: str = setting("agreement", "The confidence; until calibrated, one from 0 to 1.")
    threshold: float | None = _share(None, "Abstain below this confidence. It certifies nothing.")
    withheld_text: str | None = setting(
        None, "The text to show in place of a withheld reply, instead of “I don't know”."
    )
    hedge: str = setting("natural", "The hedge's style", choices=STYLES, called="hedge style")
    scale: str | Own = setting("plain", "The hedge's phrases: plain, fut, survey, ipcc or a file.")
    claims: bool = setting(False, "A long answer: hedge each claim by its own support.")
    atomic: bool = setting(False, "With claims: the judge splits each sentence into its facts.")
    drop_below: float | None = _share(None, "With claims: leave out those with less support.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, usual in GROUPS.items():
            if not isinstance(getattr(self, name), type(usual)):
                checks.refuse(name, f"a {type(usual).__name__}", getattr(self, name))
        if (self.drop_below is not None or self.atomic) and not self.claims:
            name = "atomic" if self.atomic else "drop_below"
            raise InputError(f"`{name}` applies to claims; add `claims`")
