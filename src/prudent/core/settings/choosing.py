"""The settings of the rules. Each rule reads a few of them."""

from dataclasses import dataclass, fields

from prudent.core import checks
from prudent.rules.filters import FILTERS
from prudent.rules.utilities import UtilityLike, terms_of

WEIGHTS = ("count", "model", "model-per-word")
SMALLEST_BUDGET = 10


@dataclass(frozen=True, kw_only=True)
class Choosing:
    """How a rule goes about choosing. Setting one that the rule does not read is an error.

    Attributes:
        drop: Never choose candidates that are: cut-off, empty, a copy, or have broken markup.
        weights: Samples vote by count; or distinct ones by model probability, or model-per-word.
        budget: For mbr: the most utility calls for a row.
        subset: For n-by-s: how many samples vote.
        coarse: For coarse-to-fine: the cheap utility.
        keep: For coarse-to-fine: how many candidates go on to the real utility.
        alpha: For pruning: 1 drops no candidate, and less drops more.
        centroids: For centroids and medoids: how many.
        fraction: For low-rank: the share of pairs to score.
        rank: For low-rank.
        cutoff: For cutoff: utilities below it count as 0. By default a pool's upper quartile.
        structure: For the structure rules: an embedder, classifier:MODEL or field:NAME.
        silhouette: For structure-clusters: with a lower one, the pool is a single cluster.
        likeness: For structure-weights: samples less alike than this do not vote for each other.
    """

    drop: tuple[str, ...] = ()
    weights: str = "count"
    budget: int | None = None
    subset: int = 32
    coarse: UtilityLike = "chrf"
    keep: int = 16
    alpha: float = 0.99
    centroids: int = 8
    fraction: float = 0.125
    rank: int = 4
    cutoff: float | None = None
    structure: str | None = None
    silhouette: float = 0.2
    likeness: float = 0.0

    def __post_init__(self) -> None:
        named = [self.drop] if isinstance(self.drop, str) else checks.texts("drop", self.drop)
        names = [name.strip() for listed in named for name in listed.split(",")]
        object.__setattr__(self, "drop", tuple(checks.one_of("filter", n, FILTERS) for n in names))
        checks.one_of("weights", self.weights, WEIGHTS)
        terms_of(self.coarse)
        for name, low in (("subset", 2), ("keep", 1), ("centroids", 1)):
            checks.whole(name, getattr(self, name), low)
        checks.whole("rank", self.rank, 1, 64)
        for name in ("alpha", "fraction", "likeness"):
            checks.number(name, getattr(self, name), 0, 1)
        checks.number("silhouette", self.silhouette, -1, 1)
        if self.budget is not None:
            checks.whole("budget", self.budget, SMALLEST_BUDGET)
        if self.cutoff is not None:
            checks.number("cutoff", self.cutoff)
        if self.structure is not None:
            checks.text("structure", self.structure)


CHOOSING_SETTINGS = tuple(field.name for field in fields(Choosing))
