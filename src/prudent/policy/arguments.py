"""Holding the arguments of a reply's tool calls against everything that the model was told."""

import json
from contextlib import suppress

from prudent.beliefs.belief import Belief, Message
from prudent.claims.grounding import SUPPORTED, UNSUPPORTED, judged
from prudent.core.errors import InputError
from prudent.policy.answer import Grounding
from prudent.policy.grounding import ContextCheck, Fields
from prudent.text.normalise import shortened
from prudent.transcripts.origins import Origin, origins_of
from prudent.transcripts.steps import Step, Transcript, read_transcript

_WEAKEST_FIRST = ("nowhere", "sum", "system", "tool", "user", "own")
_QUOTED = 160  # characters


def check_arguments(belief: Belief, fields: Fields) -> ContextCheck:
    """Give each argument its `source`, and a verdict unless it is the model's own choice."""
    values = [own["value"] for own in fields.values()]
    numbered = {f"v{place}": value for place, value in enumerate(values)}
    transcript, weakest = _transcript_of(belief), dict[str, Origin]()
    origins = origins_of(numbered, transcript, tools=belief.extra.get("tools") or ())
    for origin in sorted(origins, key=lambda origin: _WEAKEST_FIRST.index(origin.source)):
        weakest.setdefault(origin.path.partition("[")[0].partition(".")[0], origin)
    checked, groundings = dict(fields), []
    for name, (path, own) in zip(numbered, fields.items(), strict=True):
        if not (found := weakest.get(name)):
            continue
        checked[path] = own | {"source": found.source}
        if found.source != "own":
            chance, verdict, *_ = judged(
                UNSUPPORTED if found.source == "nowhere" else SUPPORTED, None
            )
            checked[path] |= {
                "verdict": verdict,
                "confidence": 1 if verdict == SUPPORTED else chance,
            }
            said = f"{path}: {json.dumps(own['value'], ensure_ascii=False)}"
            is_turn = found.turn is not None and found.turn < len(_turns_of(belief))
            passage = f"messages[{found.turn}]" if is_turn else None
            groundings.append(Grounding(chance, verdict, said, passage, None))
    grounding = min(groundings, key=lambda one: one.groundedness, default=None)
    if grounding is None or grounding.verdict == SUPPORTED:
        return ContextCheck(grounding, fields=checked)
    note = f"neither the user nor a tool has stated “{shortened(grounding.claim, _QUOTED)}”"
    return ContextCheck(grounding, note, checked)


def _turns_of(belief: Belief) -> tuple[Message, ...]:
    prompt = belief.prompt or ()
    return (Message("user", prompt),) if isinstance(prompt, str) else prompt


def _transcript_of(belief: Belief) -> Transcript:
    """Return the chat, followed by any documents as if a tool had given them."""
    turns, steps = _turns_of(belief), tuple[Step, ...]()
    with suppress(InputError):  # a history that was trimmed may have results without their calls
        steps = read_transcript(turns).steps
    documents = [Message("tool", belief.context)] if belief.context else []
    return Transcript((*turns, *documents), steps)
