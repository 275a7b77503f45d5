"""Reading samples as classes, and answering with a set of them."""

import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

from prudent.beliefs.belief import Prompt, question_of
from prudent.guarantees.calibration import Calibration
from prudent.guarantees.sets import class_scores
from prudent.parsing.protocol import Parsed, ParsedBelief
from prudent.policy.answer import (
    SELF_AGREEMENT,
    Alternative,
    Answer,
)
from prudent.policy.certificate import group_in
from prudent.text.normalise import normalise


def class_named(text: str, prompt: Prompt | None, classes: Sequence[str]) -> str | None:
    """Return the class that the text names, also by the letter or words of a listed option."""
    from prudent.parsing.options import listed_options  # its patterns are slow to compile

    known = {_plain(name): name for name in classes}
    said = _plain(text)
    if said in known or not said:
        return known.get(said)
    for label, option in listed_options(prompt).items():
        if said in (spellings := (_plain(label), _plain(option))):
            return next((known[spelled] for spelled in spellings if spelled in known), None)
    return None


def shares_of(reading: ParsedBelief, classes: Sequence[str]) -> dict[str, float]:
    """Return each class's share of the samples. One that names several counts for none."""
    prompt = reading.belief.prompt
    texts = Counter((t.answer, t.shown) for t in reading.samples if t.refusal is None)
    votes = Counter[str | None]()
    for (answer, shown), count in texts.items():
        votes[class_named(answer, prompt, classes) or _chosen(shown, prompt, classes)] += count
    return {name: votes[name] / len(reading.samples) for name in classes}


def answer_with_set(calibration: Calibration, reading: ParsedBelief) -> Answer:
    """Answer with the set of classes that may be the true one."""
    sets, belief, by = calibration.sets, reading.belief, calibration.by
    assert sets is not None
    shares = shares_of(reading, sets.classes)
    scores = class_scores(shares, question_of(belief), sets.seed)
    chosen = sets.chosen(scores, by, by and group_in(belief, by))
    leader = min(scores, key=scores.__getitem__)
    is_one, reason, text = len(chosen) == 1 and shares[leader] > 0, None, ""
    if not shares[leader]:
        reason = "no sample names a class"
    elif not is_one:
        reason, text = f"the set holds {len(chosen)} classes", f"One of: {', '.join(chosen)}."
    ranked = sorted(filter(shares.get, shares), key=scores.__getitem__)
    return Answer(
        answer=leader if is_one else None,
        text=leader if is_one else text,
        confidence=shares[leader],
        confidence_kind=SELF_AGREEMENT,
        certified=True,
        abstained=not is_one,
        reason=reason,
        alternatives=tuple(Alternative(name, shares[name]) for name in ranked),
        refusal_share=reading.refusal_share,
        samples_used=len(belief.samples),
        response=leader if shares[leader] else "",
        parsed=reading.parsed,
        set=tuple(chosen),
        notes=(),
        belief=belief,
    )


def _chosen(reply: str, prompt: Prompt | None, classes: Sequence[str]) -> str | None:
    """Return the class that a longer reply opens with as a clause, or else ends on."""
    from prudent.judges import matching
    from prudent.parsing.options import listed_options, options

    if opening := class_named(
        re.split(r"[,.;:!]\s|\n", reply.strip(), maxsplit=1)[0], prompt, classes
    ):
        return opening
    text = [Parsed.of(reply.replace("_", " "))]
    if listed_options(prompt) and (
        found := class_named(options(prompt, text)[0].answer, prompt, classes)
    ):
        return found
    named = [name for name in classes if matching.contains(text[0].answer, _plain(name))]
    if not 0 < len(named) <= len(ascii_uppercase):
        return None
    # The parser of options knows denials and second thoughts. It wants a list of two or more.
    listed = dict(zip(ascii_uppercase, [*named, "\0"], strict=False))
    asked = "Which?\n" + "\n".join(f"({label}) {_plain(name)}" for label, name in listed.items())
    picked = listed.get(options(asked, text)[0].answer)
    return picked if picked in named else None


def _plain(name: str) -> str:
    return normalise(name.replace("_", " "))
