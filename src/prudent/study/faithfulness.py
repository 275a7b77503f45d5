"""Measuring how faithfully responses are hedged, against samples that did not choose the hedge."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from prudent.compare.claims.cutting import Piece, pieces_of
from prudent.compare.claims.support import supports
from prudent.compare.judges import prompts
from prudent.compare.judges.correctness import Correctness, gold_answers
from prudent.compare.meaning.plain import unmarked
from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.studies import FaithfulnessSettings
from prudent.core.survey import Survey
from prudent.hedging.decisiveness import Reading, core_of, read_hedge
from prudent.hedging.scales import scale_for
from prudent.policy.pipeline import Pipeline
from prudent.quantifiers.toolkit import Toolkit
from prudent.study.cmfg import Measured

_ROWS_AT_A_TIME = 24
_FRESH = 1_000_003  # added to the seed, so that these are not the samples that chose a hedge
_ASKING_FOR_HEDGES = "If you are not sure of your answer, say so in words.\n\n"


def measure(
    pipeline: Pipeline, beliefs: Sequence[Belief], how: FaithfulnessSettings
) -> list[Measured]:
    Correctness.parse(how.judge)
    beliefs = [*map(pipeline.admit, beliefs)]
    pipeline = pipeline.fitted_to(Survey.of(map(pipeline.facts, beliefs))).changed()
    found: list[Measured] = []
    for start in range(0, len(beliefs), _ROWS_AT_A_TIME):
        ready = _with_responses(pipeline, beliefs[start : start + _ROWS_AT_A_TIME], how)
        found += _measured(pipeline, ready, how)
        current_scope().advanced("faithfulness", len(found), len(beliefs))
    return found


def _with_responses(
    pipeline: Pipeline, beliefs: Sequence[Belief], how: FaithfulnessSettings
) -> list[Belief]:
    """Each with a response, and with samples that had no part in its hedge."""
    sampling = pipeline.policy.sampling.replace(seed=pipeline.policy.sampling.seed + _FRESH)
    if how.prompt_to_hedge:
        sampling = sampling.replace(template=_ASKING_FOR_HEDGES + (sampling.template or "{prompt}"))
        beliefs = [replace(b, samples=(), response=None, extra={}) for b in beliefs]
    rows = [as_shown(belief) for belief in beliefs]
    if halved := [i for i, row in enumerate(rows) if row.samples and row.response is None]:
        warn_once("rows with no response are hedged from half their samples and held to the rest")
        if min(len(rows[i].samples) for i in halved) < 4:
            raise InputError("a row with no response needs at least 4 samples, to be halved")
        halves = [rows[i].first(len(rows[i].samples) // 2) for i in halved]
        for place, answer in zip(halved, pipeline.answer(halves), strict=True):
            fresh = rows[place].samples[len(answer.belief.samples) :]
            rows[place] = replace(rows[place], samples=fresh, response=answer.text)
    drawing = pipeline.changed(sampling=sampling, early_stop=False)
    if unanswered := [place for place, row in enumerate(rows) if row.response is None]:
        drawn = drawing.changed(n=1, temperature=0).sample([rows[i] for i in unanswered])
        for place, belief in zip(unanswered, drawn, strict=True):
            rows[place] = replace(rows[place], response=belief.texts[0])
    lacking = iter(drawing.sample([row for row in rows if not row.samples]))
    return [row if row.samples else next(lacking) for row in rows]


def as_shown(belief: Belief) -> Belief:
    """A row that `hedge` or `answer` wrote, with its hedged `text` as its response."""
    extra = dict(belief.extra)
    is_ours = extra.pop("mode", None) is not None
    if not isinstance(extra.get("text"), str) or (belief.response is not None and not is_ours):
        return belief
    # Read as a belief, their plain `answer` passes for a gold one.
    references = None if is_ours else belief.references
    return replace(belief, response=extra.pop("text"), references=references, extra=extra)


def _measured(
    pipeline: Pipeline, beliefs: Sequence[Belief], how: FaithfulnessSettings
) -> list[Measured]:
    policy, tools = pipeline.policy, pipeline.tools()
    read = partial(read_hedge, scale=scale_for(policy.scale))
    responses = [belief.response or "" for belief in beliefs]
    pieces = [_pieces(text, by_claims=policy.claims) for text in responses]
    readings = [[*map(read, own)] for own in pieces]
    plain = [
        without_hedges(belief, own[0] if own else Reading("", 1), read, policy.meaning)
        for belief, own in zip(beliefs, readings, strict=True)
    ]
    if policy.claims:
        confidences = [_supports(*row, tools) for row in zip(beliefs, readings, strict=True)]
    else:
        scored = pipeline.changed(early_stop=False).quantify(plain, [policy.quantifier])
        values = [row.scores[policy.quantifier].value for row in scored]
        confidences = [[math.nan if value is None else value] for value in values]
    judged = [i for i, belief in enumerate(beliefs) if gold_answers(belief) and readings[i]]
    asserted = [" ".join(reading.assertion for reading in readings[i]) for i in judged]
    verdicts = Correctness.parse(how.judge).verdicts(
        [beliefs[i] for i in judged], asserted, tools.nli, tools.judge
    )
    correct = dict(zip(judged, verdicts, strict=True))
    measured = []
    for place, (belief, own) in enumerate(zip(beliefs, readings, strict=True)):
        said = [reading.decisiveness for reading in own if reading.assertion]
        if said and how.decisiveness == "lm":
            asked = [prompts.decisiveness(belief.question, piece) for piece in pieces[place]]
            said = tools.judge().numbers(asked, "decisiveness", _share_in).tolist()
        measured.append(Measured(said, confidences[place], correct.get(place)))
    return measured


def without_hedges(
    belief: Belief, reading: Reading, read: Callable[[str], Reading], meaning: str
) -> Belief:
    """What the response and each sample assert. A tuned model's samples have hedges too."""
    readings = [reading, *(read("" if s.is_silent else s.text) for s in belief.samples)]
    texts = [found.assertion for found in readings]
    if meaning == "lexical" and any(found.inline for found in readings):
        texts = [core_of(text, belief.question) for text in texts]
    return replace(belief, response=texts[0], samples=tuple(map(Sample, texts[1:])))


def _pieces(response: str, *, by_claims: bool) -> list[str]:
    if not by_claims:
        return [response]
    return [response[piece.start : piece.end] for piece in _claims_in(response)]


def _claims_in(response: str) -> list[Piece]:
    return [piece for piece in pieces_of(response) if piece.statement]


def _supports(belief: Belief, readings: list[Reading], tools: Toolkit) -> list[float]:
    """Of each claim less its hedge. A table's cell keeps the heads that stand before it."""
    response, claims = belief.response or "", []
    for piece, reading in zip(_claims_in(response), readings, strict=True):
        heads = piece.statement.removesuffix(unmarked(response[piece.start : piece.end]))
        heads *= bool(piece.block and piece.block.kind == "cell")
        claims.append(replace(piece, statement=heads + unmarked(reading.assertion)))
    found = supports(claims, belief.texts, belief.question, tools._inference)
    return [own.supporting for own in found]


def _share_in(reply: str) -> float:
    found = re.search(r"\d+", reply)
    return int(found[0]) / 100 if found and int(found[0]) <= 100 else math.nan
