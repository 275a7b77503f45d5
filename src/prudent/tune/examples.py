"""Choosing the examples to train on, and writing them as rows in trl's format."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.beliefs.messages import without_carried
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.core.settings.tuning import Recipe
from prudent.formats.documents import set_aside, write_whole
from prudent.formats.output import layout_for
from prudent.hedging.wording import Statement, Wording
from prudent.models.protocol import compose, require_prompt
from prudent.policy.act import wording_of
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import calibration_in_use
from prudent.quantifiers.registry import COMBINED
from prudent.study.faithfulness import confidence_bins

_PERCENTAGES = tuple(step / 20 for step in range(21))


class Example(NamedTuple):
    """A response to learn for the belief at `row`; for DPO, also one to move away from.

    Attributes:
        plain: Of a response with a hedge appended: without it.
        gaps: Of such a response: it with each hedge, and how far off that one is, nearest first.
    """

    row: int
    response: str
    rejected: str | None = None
    confidence: float | None = None
    plain: str | None = None
    gaps: Sequence[tuple[str, float]] = ()


def confident_samples(
    pipeline: Pipeline, beliefs: Sequence[Belief], recipe: Recipe
) -> list[Example]:
    """Return a few random samples of each belief, each with its confidence."""
    policy = pipeline.policy
    chance, chosen = random.Random(policy.sampling.seed), []
    for row, belief in enumerate(beliefs):
        if len(belief.samples) < 2 or (belief.origin and not belief.origin.is_random):
            raise InputError(f"row {belief.id}: a confidence needs at least 2 random samples")
        texts = _whole_texts(belief)
        chosen += [(row, text) for text in chance.sample(texts, min(recipe.targets, len(texts)))]
    name = COMBINED if calibration_in_use(policy) else policy.quantifier
    distinct = list(dict.fromkeys(chosen))
    asked = [replace(beliefs[row], response=text.strip()) for row, text in distinct]
    scored = pipeline.quantify(asked, [name])
    value_of = {key: found.scores[name].value for key, found in zip(distinct, scored, strict=True)}
    examples = [Example(*key, None, value_of[key]) for key in chosen if value_of[key] is not None]
    if len(examples) < len(chosen):
        warn_once(f"{len(chosen) - len(examples):,} samples have no {name}, and are left out")
    return _balanced(examples, chance) if recipe.balance and examples else examples


def hedged_samples(pipeline: Pipeline, beliefs: Sequence[Belief], recipe: Recipe) -> list[Example]:
    """Return hedged samples, for Faithful Uncertainty Tuning (Eikema and others 2025)."""
    policy = pipeline.policy
    if policy.hedge in ("rivals", "natural"):  # one response alone cannot know its rivals
        policy = replace(policy, hedge="postfix")
    checks.one_of("style for tuning", policy.hedge, ("postfix", "numerical", "interweave"))
    examples = confident_samples(pipeline, beliefs, recipe)
    wording = wording_of(policy, pipeline.tools())
    statements = [
        Statement(beliefs[e.row].question, e.response.strip(), e.confidence or 0) for e in examples
    ]
    worded = wording.of(statements)
    for note, count in Counter(found.note for found in worded if found.note).items():
        warn_once(f"for {count:,} of {len(worded):,} examples {note}")
    hedged, gaps_of = [], cache(partial(_gaps, wording))
    for example, statement, (text, _, _) in zip(examples, statements, worded, strict=True):
        # A model that continues its prompt begins its samples with a space, and must go on so.
        lead = example.response.removesuffix(example.response.lstrip())
        hedged.append(example._replace(response=lead + text))
        if policy.hedge != "interweave":
            gaps = [(lead + text, gap) for text, gap in gaps_of(statement)]
            hedged[-1] = hedged[-1]._replace(plain=lead + statement.answer, gaps=gaps)
    return hedged


def winners(pipeline: Pipeline, beliefs: Sequence[Belief], _: Recipe) -> list[Example]:
    """Return each belief's best candidate (Finkelstein and Freitag 2024)."""
    rankings = _ranked(pipeline, beliefs)
    return [Example(row, ranked[0][0]) for row, ranked in enumerate(rankings) if ranked]


def ranked_pairs(pipeline: Pipeline, beliefs: Sequence[Belief], recipe: Recipe) -> list[Example]:
    """Return pairs whose utilities differ by more than the margin (Yang and others 2024)."""
    examples = []
    for row, ranked in enumerate(_ranked(pipeline, beliefs)):
        for better, worse in pair_ranks(recipe, len(ranked)):
            (chosen, high), (rejected, low) = ranked[better], ranked[worse]
            if high is not None and low is not None and high - low > recipe.margin + 1e-9:
                examples.append(Example(row, chosen, rejected))
    return examples


def pair_ranks(recipe: Recipe, count: int) -> list[tuple[int, int]]:
    ranks = {
        "best-worst": [0, count - 1],
        "best-middle-worst": [0, count // 2 - 1, count - 1],
        "consecutive": list(range(0, count, recipe.stride)),
    }[recipe.pairs]
    return [(better, worse) for better, worse in pairwise(ranks) if 0 <= better < worse]


def sampling_of(belief: Belief, otherwise: Sampling) -> Sampling:
    return belief.origin.sampling if belief.origin else otherwise


def trl_row(example: Example, belief: Belief, sampling: Sampling, *, chat: bool) -> dict[str, Any]:
    turns = compose(require_prompt(belief), belief.context, sampling_of(belief, sampling).template)
    texts = {"completion": example.response}
    if example.rejected is not None:
        texts = {"chosen": example.response, "rejected": example.rejected}
    if chat:
        replies = {name: [{"role": "assistant", "content": text}] for name, text in texts.items()}
        return {"prompt": [without_carried(turn)._asdict() for turn in turns], **replies}
    if len(turns) > 1:
        raise InputError(f"row {belief.id} is a chat, which needs a model with a chat template")
    return {"prompt": turns[0].content, **texts}


def write_dataset(path: Path, rows: Sequence[dict[str, Any]], *, overwrite: bool) -> None:
    if (layout := layout_for(path, None)).format != "jsonl":
        raise InputError(f"a dataset is written as JSONL; name the file .jsonl, not {path}")
    content = b"".join(layout.render(row, (), first=False) for row in rows)
    if not overwrite and path.is_file() and path.read_bytes() not in (b"", content):
        path, mode = path.resolve(), path.stat().st_mode
        set_aside(path)  # an earlier export looks just like a user's own dataset
        path.touch(mode)
    write_whole(path, [content])


def _gaps(wording: Wording, statement: Statement) -> list[tuple[str, float]]:
    """Return the answer with each appended hedge, and how far that is from its confidence.

    Hedges that open a response are left out, as a model cannot doubt what it has yet to say.
    """
    appended = [p.value or 0 for p in wording.scale.phrases if not wording.scale.is_guess(p)]
    values = _PERCENTAGES if wording.style == "numerical" else appended
    gaps: dict[str, float] = {}
    for gap, value in sorted((abs(value - statement.confidence), value) for value in values):
        gaps.setdefault(wording.of([statement._replace(confidence=value)])[0].text, gap)
    return [*gaps.items()]


def _whole_texts(belief: Belief) -> list[str]:
    """Return the samples that are neither blank nor cut off, which would teach a false end."""
    if any(sample.is_cut_off for sample in belief.samples):
        warn_once("samples that were cut off are not trained on; see `max_tokens`")
    return [s.text for s in belief.samples if not (s.is_silent or s.is_cut_off)]


def _ranked(pipeline: Pipeline, beliefs: Sequence[Belief]) -> list[list[tuple[str, float | None]]]:
    """Return each belief's distinct, whole texts with their scores, best first."""
    rankings = []
    decisions = pipeline.decide(beliefs)
    for belief, decision in zip(beliefs, decisions, strict=True):
        texts = belief.candidates or belief.texts
        usable = set(belief.candidates or _whole_texts(belief))
        first: dict[str, tuple[str, float | None]] = {}
        for place in decision.ranking:
            if texts[place] in usable and texts[place].strip():
                first.setdefault(texts[place].strip(), (texts[place], decision.scores[place]))
        rankings.append(list(first.values()))
    return rankings


def _balanced(examples: list[Example], chance: random.Random) -> list[Example]:
    """Resample so that each tenth of confidence that has examples has equally many."""
    bins: dict[int, list[Example]] = {}
    numbers = confidence_bins(np.array([example.confidence for example in examples])).tolist()
    for number, example in zip(numbers, examples, strict=True):
        bins.setdefault(number, []).append(example)
    kept: list[Example] = []
    for own in bins.values():
        times, rest = divmod(len(examples) // len(bins), len(own))
        kept += own * times + chance.sample(own, rest)
    return sorted(kept)
