"""`decide`, as a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prudent.compare.utilities.base import Utility, checked_matrix
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import labels_of_samples
from prudent.policy import certificate
from prudent.policy.policy import rule_options
from prudent.rules.base import Decision, RuleOptions, candidates_of
from prudent.rules.named import apply_rule
from prudent.rules.utilities import WITH_ARGUMENTS, terms_of
from prudent.run.jobs import SUMMARY, Row, with_extra
from prudent.run.policy_jobs import PolicyJob
from prudent.study import picks

MOST_CELLS_WRITTEN = 1 << 20

_FIELDS = ("text", "index", "score", "margin", "win_share", "utility_calls", "signature")


@dataclass(frozen=True)
class DecideJob(PolicyJob):
    """With `score_with`, each row also leaves aside what a summary of the corpus needs."""

    nbest: int | None = None
    matrix: bool = False
    score_with: str | None = None
    gold_structure: str | None = None

    command = "decide"

    @property
    def columns(self) -> tuple[str, ...]:
        asked = [name for name in ("nbest", "matrix") if getattr(self, name)]
        return ("id", *_FIELDS, *asked, "notes", "extra", "error")

    @property
    def wants_gpu(self) -> bool:
        policy = self.policy
        is_neural = any(term.name in WITH_ARGUMENTS for term in terms_of(policy.utility))
        is_neural |= policy.rule.startswith("structure-")
        return (is_neural and self.device != "cpu") or (
            policy.rule == "meaning" and super().wants_gpu
        )

    @property
    def batch_size(self) -> int:
        """Rows under a model take long, and a kill loses a batch."""
        return 8 if self.wants_gpu and self.policy.rule != "meaning" else super().batch_size

    @property
    def has_asides(self) -> bool:
        return self.score_with is not None

    @property
    def options(self) -> RuleOptions:
        return rule_options(self.policy, self.tools, resamples=True)

    @property
    def metric(self) -> Utility:
        assert self.score_with is not None
        tokenizer = self.policy.tokenizer if "bleu" in self.score_with else None
        scoring = self.policy.replace(utility=self.score_with, tokenizer=tokenizer)
        return rule_options(scoring, self.tools).utility()

    def admit(self, belief: Belief) -> Belief:
        if belief.candidates and not belief.samples:
            warn_once("a row has candidates and no samples, so its candidates also do the voting")
            belief = replace(belief, samples=belief.candidates, candidates=None)  # type: ignore[arg-type]
        belief = super().admit(belief)
        if self.matrix and len(candidates_of(belief)) * len(belief.samples) > MOST_CELLS_WRITTEN:
            raise InputError(
                f"--matrix writes at most {MOST_CELLS_WRITTEN:,} scores a row; lower -n"
            )
        if self.gold_structure is not None:
            labels_of_samples(belief, self.gold_structure)
        return belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        if not belief.references:
            yield "lacks", "references"

    def surveyed(self, survey: Survey) -> "DecideJob":
        if self.score_with is None and survey.lacking("references") < survey.rows:
            warn_once("the rows have references; --summary scores the picks against them")
        return self

    def settings(self) -> Row:
        asked = {name: getattr(self, name) for name in ("n", "nbest", "matrix", "gold_structure")}
        asked |= {
            "summary": self.score_with and self.metric.signature,
            "seed": self.policy.sampling.seed,
        }
        return certificate.rule_settings(self.policy, self.tools) | asked

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        options = self.options
        decisions = apply_rule(self.policy.rule, beliefs, options)
        if any(decision.score is None for decision in decisions):
            warn_once("a single sample has no others to be scored against, so its score is null")
        if any(decision.notes for decision in decisions):
            warn_once("some rows have remarks in `notes`, which plain lines of output leave out")
        return [self._row(*pair, options) for pair in zip(beliefs, decisions, strict=True)]

    def lines(self, row: Row) -> list[str]:
        """With `nbest`, as many lines for each row, so that they stay aligned."""
        texts = [found["text"] for found in row.get("nbest", ())] or [row.get("text", "")]
        return texts + [""] * ((self.nbest or 1) - len(texts))

    def _row(self, belief: Belief, decision: Decision, options: RuleOptions) -> Row:
        row = {name: getattr(decision, name) for name in _FIELDS}
        candidates = candidates_of(belief)
        if self.nbest:
            firsts = {candidates[place]: place for place in reversed(decision.ranking)}
            best = [place for place in decision.ranking if firsts[candidates[place]] == place]
            row["nbest"] = [
                {"text": candidates[place], "index": place, "score": decision.scores[place]}
                for place in best[: self.nbest]
            ]
        if self.matrix:
            scores = checked_matrix(options.utility(), candidates, belief.texts, belief.question)
            row["matrix"] = [[None if s != s else s for s in line] for line in scores.tolist()]
        row = with_extra(belief, row | {"notes": list(decision.notes)})
        if self.score_with is not None:
            row[SUMMARY] = self._aside(belief, decision, options)
        return row

    def _aside(self, belief: Belief, decision: Decision, options: RuleOptions) -> Row:
        aside: Row = {"calls": decision.utility_calls, "win_share": decision.win_share}
        if belief.references:
            aside["references"] = picks.against_references(belief, decision, self.metric)
        if (field := self.gold_structure) is not None:
            aside["optimal"], aside["corc"] = picks.within_gold_kinds(
                belief, decision, options, field
            )
        return aside
