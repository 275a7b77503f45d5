"""The settings of a policy. The names of parts are checked by `Policy`, which knows them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import Own, Settings, setting
from prudent.core.settings.defaults import (
    DEFAULT_EMBEDDING_MODEL,
    DEFAULT_NLI_MODEL,
    DEFAULT_QUANTIFIER,
    DEFAULT_SIMILARITY_MODEL,
)
from prudent.core.settings.sampling import Sampling

MEANINGS = ("auto", "nli", "nli-plain", "overlap", "lm", "lexical")
SIGNALS = ("logprobs", "schema", "context", "review", "samples")
LOCAL_READERS = ("auto", "local")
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

    drop: tuple[str, ...] = setting(
        (), "Never choose a candidate that has this fault.", choices=_FILTERS, called="filter"
    )
    lp: str | None = setting(
        None,
        "The language pair, such as en-de, if the candidates are translations. Those that fail "
        "the translation checks are then not chosen.",
    )
    glossary: str | None = setting(
        None, "A CSV or TBX file of terms that translations must use.", metavar="FILE"
    )
    checks: bool = setting(True, "Apply the translation checks when the utility is comet.")
    weights: str = setting(
        "count",
        "How much a sample's vote weighs: by how often it was drawn, by its probability, or by "
        "its probability per word.",
        choices=("count", "model", "model-per-word"),
    )
    budget: int | None = setting(
        None, "For the rule mbr, the most utility calls to spend on one row.", low=10
    )
    subset: int = setting(32, "For the rule n-by-s, the number of samples that vote.", low=2)
    coarse: str | Own = setting(
        "chrf",
        "The cheap utility that thins out the candidates first, for the rule coarse-to-fine or "
        "for mbr with a budget.",
    )
    keep: int = setting(
        16,
        "For the rule coarse-to-fine, the number of candidates that reach the second round.",
        low=1,
    )
    alpha: float = _share(
        0.99,
        "For the rule pruning, how sure it must be that a candidate cannot win before dropping "
        "it. At 1 none is dropped.",
    )
    centroids: int = setting(
        8,
        "For the rules centroids and medoids, the number of clusters that stand for the samples.",
        low=1,
    )
    fraction: float = _share(
        0.125, "For the rule low-rank, the share of candidate and sample pairs to score."
    )
    rank: int = setting(
        4,
        "For the rule low-rank, the rank of the matrix that estimates the unscored pairs.",
        low=1,
        high=64,
    )
    cutoff: float | None = setting(
        None,
        "For the rule cutoff, the utility below which a vote counts as 0. By default it is the "
        "row's upper quartile.",
    )
    structure: str | None = setting(
        None,
        "For the structure rules, what tells kinds of response apart: an embedding model, "
        "classifier:MODEL or field:NAME.",
    )
    silhouette: float = setting(
        0.2,
        "For the rule structure-clusters, the silhouette score that a clustering must beat. "
        "Otherwise all samples are one kind.",
        low=-1,
        high=1,
    )
    likeness: float = _share(
        0.0,
        "For the rule structure-weights, the similarity to a candidate below which a sample does "
        "not vote for it.",
    )

    def __post_init__(self) -> None:
        named = [self.drop] if isinstance(self.drop, str) else checks.texts("drop", self.drop)
        vars(self)["drop"] = [name.strip() for listed in named for name in listed.split(",")]
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class Scoring(Settings):
    """The models and stored fields behind the quantifiers. A model is loaded only if it is used."""

    extract: tuple[str, ...] | str | None = setting(
        "auto",
        "The parser that reads each sample's answer, such as auto, none, number, choice, "
        "json:FIELD or regex:PATTERN. `prudent list` shows them all, and several run in order.",
        metavar="PARSER",
    )
    ignore_fields: tuple[str, ...] = setting(
        (),
        "A field of JSON, or a tool's argument, that is neither compared nor held against the "
        "context, such as summary or refund.reason.",
        metavar="PATH",
    )
    clusters: str | None = setting(
        None,
        "The field with each sample's meaning cluster, to use instead of comparing the samples.",
        metavar="FIELD",
    )
    verdicts: str | None = setting(
        None,
        "For the quantifier probar, the field that says whether each sample is an adequate answer.",
        metavar="FIELD",
    )
    adequacy_judge: str | None = setting(
        None,
        "For the quantifier probar, what judges whether a sample is an adequate answer. By "
        "default it is lm.",
        choices=("lm", "nli", "reward"),
        called="adequacy judge",
    )
    judge_model: str | Own = setting(
        None,
        "The language model that judges or compares answers. By default it is the one that "
        "answers.",
    )
    reward_model: str | None = setting(
        None, "The classifier that scores samples when the adequacy judge is reward."
    )
    similarity_model: str = setting(
        DEFAULT_SIMILARITY_MODEL,
        "The cross-encoder that compares samples for the quantifiers sar and cocoa.",
    )
    embedding_model: str = setting(
        DEFAULT_EMBEDDING_MODEL,
        "The model that embeds samples for the quantifier embedding-eigenscore.",
    )
    precision: str = setting(
        "auto",
        "The number format of the default NLI and BERTScore models. On a CPU, auto means int8.",
        choices=("auto", "int8", "float32"),
    )
    grounding: bool = setting(
        True, "Check each answer against its row's context, if the row has one."
    )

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
        """Return the settings as JSON types, with only the name of the judge model."""
        judge = self.judge_model
        name = judge.origin(Sampling()).model if hasattr(judge, "origin") else judge
        return vars(self) | {"judge_model": getattr(name, "name", name)}


GROUPS: dict[str, Any] = {"sampling": _BRIEFLY, "choosing": Choosing(), "scoring": Scoring()}


@dataclass(frozen=True, kw_only=True)
class PolicySettings(Settings):
    """Besides these, a policy holds a `Sampling`, a `Choosing` and a `Scoring`."""

    model: str | None = setting(None, "The model to load if no other is named.")
    sampling: Sampling = _BRIEFLY
    early_stop: bool = setting(
        False, "Stop drawing samples as soon as more of them could hardly change the vote."
    )
    vote_threshold: float | None = _share(
        None,
        "When stopping early, the share of samples that one answer needs for sampling to stop. By "
        "default it follows the threshold, and `prudent calibrate` can fit it.",
    )
    ambiguity_threshold: float | None = _share(
        None,
        "When clarifying, ask back if the question's ambiguity is above this. By default it is "
        "0.5, and `prudent calibrate --ask-back` can fit it.",
    )
    signals: tuple[str, ...] = setting(
        SIGNALS,
        "When checking a reply, a signal that may be used. The last two cost requests.",
        choices=SIGNALS,
        called="signal",
    )
    min_gain: float = _share(
        0.006,
        "When checking a reply, send another request only if it is expected to prevent this many "
        "wrong verdicts. At 0, every signal is taken.",
    )
    rule: str = setting(
        "mbr", "The decision rule that chooses the response. `prudent list` shows the rules."
    )
    utility: str | Own = setting(
        "rouge-1",
        "The measure by which MBR compares a candidate with a sample, such as chrf, "
        "bertscore[:MODEL], comet[:METRIC[@SIGMAS]], python:FILE:FUNCTION or the mixture "
        "'0.3*chrf + 0.7*cosine'. `prudent list` shows them all.",
    )
    tokenizer: str | None = setting(
        None, "The tokenizer of the utility bleu: 13a, zh, intl, char, none, ja-mecab or ko-mecab."
    )
    diagonal: bool = setting(
        False, "In MBR, let a sample vote for itself too, as the library mbrs does."
    )
    choosing: Choosing = Choosing()
    meaning: str | Own = setting(
        "auto", "How to tell whether two samples mean the same.", choices=MEANINGS
    )
    nli_model: str | Own = setting(
        DEFAULT_NLI_MODEL,
        "The entailment model that compares meanings: a Hugging Face id or a folder.",
    )
    reader: str | Own = setting(
        "auto",
        "What checks claims against documents: auto, local, llm (the judge model, in one request), "
        "a checker's Hugging Face id or folder, or the name of a plugin.",
    )
    scoring: Scoring = Scoring()
    quantifier: str = setting(
        DEFAULT_QUANTIFIER,
        "The score that serves as the confidence. `prudent list` shows them; an uncalibrated "
        "policy needs one that runs from 0 to 1.",
    )
    threshold: float | None = _share(
        None,
        "Abstain if the confidence is below this. A threshold set by hand certifies no error rate.",
    )
    field_thresholds: dict[str, float] = setting(
        {},
        "Also abstain if one field of JSON, or one argument of a tool, has less confidence than "
        "this, as in total=0.9 or refund.amount=1.",
        metavar="PATH=SHARE",
    )
    withheld_text: str | None = setting(
        None, "The text to show in place of a withheld reply, instead of “I don't know”."
    )
    hedge: str = setting(
        "natural", "How the confidence is put into words.", choices=STYLES, called="hedge style"
    )
    scale: str | Own = setting(
        "plain",
        "The phrases that express each level of confidence: plain, fut, survey, ipcc or a file of "
        "your own.",
    )
    claims: bool = setting(
        False, "Split a long answer into claims, and score each claim on its own."
    )
    atomic: bool = setting(
        False, "When scoring claims, have the judge model split each sentence into single facts."
    )
    drop_below: float | None = _share(
        None, "When scoring claims, leave out of the answer those with less support than this."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, usual in GROUPS.items():
            if not isinstance(getattr(self, name), type(usual)):
                checks.refuse(name, f"a {type(usual).__name__}", getattr(self, name))
        if (self.drop_below is not None or self.atomic) and not self.claims:
            name = "atomic" if self.atomic else "drop_below"
            raise InputError(f"`{name}` applies to claims; add `claims`")
        if self.field_thresholds != {}:
            self._check_field_thresholds()

    def _check_field_thresholds(self) -> None:
        if not isinstance(given := self.field_thresholds, Mapping):
            checks.refuse("`field_thresholds`", 'a mapping, such as {"total": 0.9}', given)
        if self.claims:
            raise InputError("`field_thresholds` applies to JSON and tool calls, not to `claims`")
        shares = {}
        for path, share in given.items():
            with suppress(ValueError):
                share = float(share) if isinstance(share, str) else share  # as a flag gives it
            called = f"the threshold of the field '{checks.text('a field', path)}'"
            shares[path] = checks.number(called, share, 0, 1)
            if path in self.scoring.ignore_fields:
                raise InputError(f"the field '{path}' is ignored, so it cannot have a threshold")
        vars(self)["field_thresholds"] = shares

    @property
    def may_withhold(self) -> bool:
        """Whether a threshold is set, for the whole reply or for a field."""
        return self.threshold is not None or bool(self.field_thresholds)
