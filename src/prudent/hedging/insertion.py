"""Putting a phrase into a response."""

STYLES = ("postfix", "none")

_SENTENCE_ENDS = tuple(".!?…。！？।؟")
_CLOSERS = "\"')]”’»」』*_"


def postfix(response: str, phrase: str) -> str:
    """The response, then the sentence "It is <phrase>."."""
    if response.endswith("```"):  # text after a closing fence would reopen the code block
        return f"{response}\n\nIt is {phrase}."
    period = "" if response.rstrip(_CLOSERS).endswith(_SENTENCE_ENDS) else "."
    return f"{response}{period} It is {phrase}."
