"""When two rows ask the same question."""

import json

from prudent.core.belief import Belief
from prudent.core.chats import FullMessage, without_carried
from prudent.core.stats.split import digest
from prudent.core.text import normalise


def question_of(belief: Belief) -> str:
    """A digest that is equal for the same question, however it is cased or punctuated."""
    turns = map(without_carried, belief.prompt if isinstance(belief.prompt, tuple) else ())
    # The same words about another image, or after another tool call, are another question.
    beyond = [json.dumps(turn._asdict()) for turn in turns if isinstance(turn, FullMessage)]
    if (asked := normalise(conversation_of(belief))) or beyond:
        return digest(asked, " ".join((belief.context or "").split()), *beyond)
    return digest(str(belief.id)) if belief.id is not None else digest(*belief.texts, "", "")


def conversation_of(belief: Belief) -> str:
    if isinstance(belief.prompt, tuple) and len(belief.prompt) > 1:
        return "\n".join(f"{turn.role}: {turn.content}" for turn in belief.prompt)
    return belief.question
