"""What an answer can be held against: a row's context, and the results of tools in its chat."""

from prudent.core.belief import Belief, Message
from prudent.core.context import Passage


def has_sources(belief: Belief) -> bool:
    return belief.context is not None or bool(tool_results(belief))


def tool_results(belief: Belief) -> list[Passage]:
    return turns_of(belief, "tool", "function")


def turns_of(belief: Belief, *roles: str) -> list[Passage]:
    """Return the texts of the turns in these roles, each named by its place in the chat."""
    prompt = belief.prompt or ()
    turns = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    return [
        Passage(f"messages[{place}]", turn.content)
        for place, turn in enumerate(turns)
        if turn.role in roles and turn.content.strip()
    ]
