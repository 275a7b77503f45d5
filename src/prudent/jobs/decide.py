"""The batch command `decide`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.files import Showing
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import labels_of_samples
from prudent.jobs.protocol import SUMMARY, Job, Row, with_extra
from prudent.rules.protocol import Decision, RuleOptions, candidates_of, why_barred
from prudent.rules.registry import RULES, reads
from prudent.rules.utilities import options_of, pools_counts, specs_of
from prudent.study import picks
from prudent.utilities.protocol import Utility, checked_matrix

_MOST_CELLS_WRITTEN = 1 << 20

_FIELDS = ("text", "index", "score", "margin", "win_share", "utility_calls", "signature")


@dataclass(frozen=True)
class DecideJob(Job):
    showing: Showing

    command = "decide"

    @property
    def columns(self) -> tuple[str, ...]:
        asked = [name for name in ("nbest", "matrix") if getattr(self.showing, name)]
        return ("id", *_FIELDS, *asked, "notes", "extra", "error")

    @property
    def loads_model(self) -> bool:
        policy = self.pipeline.policy
        is_neural = any(spec.loads_model for spec in specs_of(policy.utility))
        by_meaning = reads(policy.rule, "meaning")
        return is_neural or RULES[policy.rule].loads_model or (by_meaning and super().loads_model)

    @property
    def batch_size(self) -> int:
        """A batch is small under a neural utility, whose rows are slow to do again."""
        return 8 if self.wants_gpu and not reads(self.pipeline.policy.rule, "meaning") else 64

    @property
    def has_summaries(self) -> bool:
        return self.showing.summarises

    @property
    def score_with(self) -> str:
        return self.showing.score_with or "chrf"

    @property
    def metric(self) -> Utility:
        pipeline, name = self.pipeline, self.score_with
        tokenizer = pipeline.policy.tokenizer if "tokenizer" in options_of(name) else None
        return pipeline.changed(utility=name, tokenizer=tokenizer).options().utility()

    def admit(self, belief: Belief) -> Belief:
        if belief.candidates and not belief.samples:
            warn_once(
                "a row has candidates and no samples, so its candidates are compared with each "
                "other"
            )
            belief = replace(belief, samples=belief.candidates, candidates=None)  # type: ignore[arg-type]
        belief = super().admit(belief)
        cells = len(candidates_of(belief)) * len(belief.samples)
        if self.showing.matrix and cells > _MOST_CELLS_WRITTEN:
            raise InputError(
                f"`matrix` writes at most {_MOST_CELLS_WRITTEN:,} scores a row; lower `n`"
            )
        if self.showing.gold_structure is not None:
            labels_of_samples(belief, self.showing.gold_structure)
        return belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        if not belief.references:
            yield "lacks", "references"

    def surveyed(self, survey: Survey) -> Job:
        if not self.has_summaries and survey.lacking("references") < survey.rows:
            warn_once("the rows have references; `summary` scores the picks against them")
        return super().surveyed(survey)

    def settings(self) -> Row:
        names = ("nbest", "matrix", "gold_structure")
        asked = {name: getattr(self.showing, name) for name in names}
        asked["summary"] = self.metric.signature if self.has_summaries else None
        return self.pipeline.depends_on("decide") | asked

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        decisions = self.pipeline.decide(beliefs)
        if any(decision.score is None for decision in decisions):
            warn_once("a single sample has no others to be scored against, so its score is null")
        if any(decision.notes for decision in decisions):
            warn_once("some rows have remarks in `notes`, which plain lines of output leave out")
        options, read = self.pipeline.options(), self.pipeline.tools().read
        return [
            self._row(read(b).shown, d, options) for b, d in zip(beliefs, decisions, strict=True)
        ]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        summary = {"id": belief.id, "prompt": belief.question, "error": cause}
        return super().failed_row(belief, cause) | (
            {SUMMARY: summary} if self.has_summaries else {}
        )

    def lines(self, row: Row) -> list[str]:
        """Return the picks. With `nbest`, every row has as many lines, so that they align."""
        texts = [found["text"] for found in row.get("nbest", ())] or [row.get("text", "")]
        return texts + [""] * ((self.showing.nbest or 1) - len(texts))

    def _row(self, belief: Belief, decision: Decision, options: RuleOptions) -> Row:
        row = {name: getattr(decision, name) for name in _FIELDS}
        candidates = candidates_of(belief)
        if self.showing.nbest:
            firsts = {candidates[place]: place for place in reversed(decision.ranking)}
            best = [place for place in decision.ranking if firsts[candidates[place]] == place]
            row["nbest"] = [
                {"text": candidates[place], "index": place, "score": decision.scores[place]}
                for place in best[: self.showing.nbest]
            ]
        if self.showing.matrix:
            scores = checked_matrix(options.utility(), candidates, belief.texts, belief.question)
            row["matrix"] = [[None if s != s else s for s in line] for line in scores.tolist()]
        row = with_extra(belief, row | {"notes": list(decision.notes)})
        if self.has_summaries:
            row[SUMMARY] = self._summary(belief, decision, options)
        return row

    def _summary(self, belief: Belief, decision: Decision, options: RuleOptions) -> Row:
        summary: Row = {"calls": decision.utility_calls, "win_share": decision.win_share}
        candidates = candidates_of(belief)
        kept = dict.fromkeys(candidates[place] for place in decision.ranking)
        reasons = why_barred(belief, set(candidates) - kept.keys(), options.choosing)
        summary |= {"id": belief.id, "prompt": belief.question, "notes": decision.notes}
        summary |= {"best": [*kept][:2], "margin": decision.margin}
        summary["removed"] = {text: reasons[text] for text in candidates if text in reasons}
        if belief.references:
            summary["references"] = picks.against_references(
                belief, decision, self.metric, is_pooled=pools_counts(self.score_with)
            )
        if (field := self.showing.gold_structure) is not None:
            summary["optimal"], summary["corc"] = picks.within_gold_kinds(
                belief, decision, options, field
            )
        return summary
