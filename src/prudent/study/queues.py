"""Answers, claims and translations in the order to label them, and how many labels are needed.

No outlook reads a certifying label, so stopping when it looks good cannot spoil the certificate.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from prudent.beliefs.belief import Belief, as_given, passages_in, turns_of
from prudent.beliefs.messages import Message
from prudent.core.errors import InputError
from prudent.core.segment import Segment
from prudent.core.settings.studies import DEFAULT_DELTA
from prudent.core.stats import digest, is_for_fitting
from prudent.guarantees import forecast
from prudent.guarantees.forecast import LIKELY
from prudent.guarantees.thresholds import fewest_answers
from prudent.study import claims, marks
from prudent.study.claims import answers_needed
from prudent.study.counting import labels_for, one_of_each_group, tickets_of
from prudent.study.evaluating import forecast_from
from prudent.study.marks import HeadedTexts, LabellingItem, LabellingProgress, LabellingQueue
from prudent.study.observing import Observation, Observed

_MOST_SENTENCES = 30
_SPEAKERS = dict.fromkeys(["system", "developer"], "System prompt")
_SPEAKERS |= dict.fromkeys(["tool", "function"], "The tool's result")
_ENOUGH = "That is likely enough."
_OUT_OF_REACH = "So far, even the surest are wrong too often for this rate. Try a higher one."


def answer_queue(observed: Observed) -> LabellingQueue:
    rows, names = observed.observations, observed.observer.quantifiers
    keys, tickets = [*map(marks.key_of, rows)], tickets_of(rows)
    items = [*map(answer_item, marks.answer_cells(rows))]
    places = marks.first_tickets(rows)

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        last = max(map(places.__getitem__, given), default="")
        # A file that has grown has unmarked rows among the marked ones. They say nothing yet.
        gaps = sum(place < last and key not in given for key, place in places.items())
        reached = [
            row._replace(correct=given.get(key, False))
            for row, key, ticket in zip(rows, keys, tickets, strict=True)
            if ticket <= last and (key in given or row.abstain_reason)
        ]
        share, said = progress(reached, len(given), risk)
        first = f" First mark the {gaps:,} new or skipped rows, or they count as wrong."
        return LabellingProgress(share, said + first * bool(gaps))

    def progress(reached: Sequence[Observation], count: int, risk: float) -> LabellingProgress:
        fitting = [row for row in reached if is_for_fitting(row.group)]
        certifying = len({row.group for row in reached if not is_for_fitting(row.group)})
        if (found := forecast_from(one_of_each_group(fitting), names)) is None:
            return rough_progress(count, *marks_needed(risk), len(items) - count, "marks")
        chance = found.plan(certifying, risk, DEFAULT_DELTA).chance
        so_far = f"The chance of a certificate is about {chance:.0%}."
        if chance >= LIKELY:
            return LabellingProgress(1, f"{so_far} {_ENOUGH}")
        if (needed := found.questions_needed(risk, DEFAULT_DELTA, certifying + 1)) is None:
            return LabellingProgress(0, f"{so_far} {_OUT_OF_REACH}")
        more = _say_how_many_more(labels_for(needed - certifying), len(items) - count, "marks")
        return LabellingProgress(certifying / needed, f"{so_far} {more}")

    return LabellingQueue("answer", items, outlook)


def marks_needed(risk: float) -> tuple[int, int]:
    """Return the fewest marks that could certify a risk, and how many it takes at half of it."""
    usual = forecast.answers_needed(risk, DEFAULT_DELTA, risk / 2)
    return labels_for(fewest_answers(risk, DEFAULT_DELTA)), labels_for(usual)


def rough_progress(count: int, least: int, usual: int, left: int, unit: str) -> LabellingProgress:
    """Return the outlook from counts alone, for when the marks themselves cannot tell."""
    more = _say_how_many_more(usual - count, left, unit)
    return LabellingProgress(
        min(1, count / usual),
        f"{more} This first estimate assumes that errors are half as common as your limit. You "
        f"have {count:,}, and it takes {least:,} {unit} at the very least.",
    )


def answer_item(cells: Mapping[str, str], belief: Belief | None = None) -> LabellingItem:
    """Return an answer to mark. Given its `belief`, each turn and passage is shown on its own."""
    belief = belief or Belief(cells["prompt"] or None, context=cells["context"] or None)
    turns = belief.prompt if isinstance(belief.prompt, tuple) else ()
    told = [turn for turn in turns if turn.role in ("system", "developer")]
    before = shown_turns([turn for turn in turns if turn not in told])
    passages = [
        (f"Document {name + 1 if isinstance(name, int) else name}", text)
        for name, text in passages_in(as_given(belief.context)) or ()
    ]
    return LabellingItem(
        cells,
        before if len(before) > 1 else _nonempty(("Question", belief.question)),
        ("Answer", cells["response"]),
        _nonempty(
            ("Known answers", cells["known answers"]),
            *(passages or [("Documents", cells["context"])]),
            *shown_turns(told),
        ),
        partial(_nearest_sentences, cells["response"], belief),
    )


def shown_turns(turns: Sequence[Message]) -> list[tuple[str, str]]:
    """Return each turn under its speaker, with any tool calls written out."""
    shown = []
    for turn in turns:
        calls = [own["function"] for own in turn._asdict().get("tool_calls", ())]
        said = [turn.content, *(f"Calls {own['name']}({own['arguments']})" for own in calls)]
        heading = _SPEAKERS.get(turn.role, turn.role.capitalize())
        shown.append((heading, "\n".join(filter(None, said))))
    return shown


def _nearest_sentences(text: str, belief: Belief) -> HeadedTexts:
    """Return each sentence of a text with the one in its documents that is nearest by words."""
    from prudent.claims.cutting import source_pieces
    from prudent.claims.documents import documents_in
    from prudent.claims.grounding import grounded_locally
    from prudent.readers.rules import LEXICAL

    others = turns_of(belief, "tool", "function", "system", "developer")
    if not (documents := documents_in(belief.context or "", others)).has_content:
        return ()
    pieces = source_pieces(text)[:_MOST_SENTENCES]
    found = grounded_locally(pieces, documents, belief.question, LEXICAL)
    return [
        (p.statement, own.evidence) for p, own in zip(pieces, found, strict=True) if own.evidence
    ]


def claim_queue(observed: Observed) -> LabellingQueue:
    items, whole = [], dict[str, str]()
    for own in claims.claim_cells(observed.observations):
        whole = own if own["whole answer"] else whole  # a sheet has it beside the first claim only
        after = _nonempty(
            ("The whole answer", whole["whole answer"]), ("Documents", whole["context"])
        )
        before = _nonempty(("Question", own["prompt"]))
        asked = Belief(own["prompt"] or None, context=whole["context"] or None)
        evidence = partial(_nearest_sentences, own["claim"], asked)
        items.append(LabellingItem(own, before, ("Claim", own["claim"]), after, evidence))
    total = sum(bool(row.claims) for row in observed.observations)

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        rows = claims.wholly_marked(observed.observations, given)
        needed = answers_needed(rows, risk, DEFAULT_DELTA)
        so_far = f"Answers marked to their last claim: {len(rows):,}."
        if needed is None:
            usual = max(marks_needed(risk)[1], len(rows) + 1)
            more = _say_how_many_more(usual - len(rows), total - len(rows), "answers")
            return LabellingProgress(
                len(rows) / usual, f"{so_far} {more} This is a first estimate."
            )
        if needed == math.inf:
            return LabellingProgress(0, f"{so_far} {_OUT_OF_REACH}")
        more = _say_how_many_more(math.ceil(needed - len(rows)), total - len(rows), "answers")
        return LabellingProgress(min(1, len(rows) / needed), f"{so_far} {more}")

    return LabellingQueue("claim", items, outlook)


def translation_queue(segments: Sequence[Segment]) -> LabellingQueue:
    [(name, count)] = Counter(str(segment.id) for segment in segments).most_common(1)
    if count > 1:
        raise InputError(f"the id '{name}' names {count:,} rows, so a mark could not find its own")
    items = [
        LabellingItem(
            {"correct": "", "src": s.src, "mt": s.mt, "id": str(s.id), "key": _key_of(s)},
            [("Source", s.src)],
            ("Translation", s.mt),
            _nonempty(("Reference", s.ref or "")),
        )
        for s in segments
    ]

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        """Count the bad rows. Stopping at a count is safe, as only their ranks are certified."""
        bad, needed = [*given.values()].count(False), fewest_answers(risk, DEFAULT_DELTA)
        said = f"It takes {needed:,} marked wrong, and you have {bad:,}."
        if bad >= needed:
            return LabellingProgress(1, f"{said} That is enough; more marks shorten the reading.")
        more = math.ceil((needed - bad) * (len(given) + 5) / (bad + 1))  # from one bad row in five
        how_many = _say_how_many_more(more, len(items) - len(given), "marks")
        return LabellingProgress(len(given) / (len(given) + more), f"{said} {how_many}")

    return LabellingQueue("translation", sorted(items, key=lambda item: item.key), outlook)


def _key_of(segment: Segment) -> str:
    return f"k{digest(str(segment.id), segment.src, segment.mt)}"


def _nonempty(*texts: tuple[str, str]) -> HeadedTexts:
    return [(heading, text) for heading, text in texts if text]


def _say_how_many_more(needed: int, left: int, unit: str) -> str:
    if needed <= 0:
        return _ENOUGH
    short = f" Only {left:,} are left here." * (needed > left)
    return f"About {needed:,} more {unit} would make it likely.{short}"
