"""Taking an answer out of a response by the user's own pattern."""

from collections.abc import Callable

from prudent.core.errors import InputError

_PATTERN_SECONDS = 1


def pattern_finder(source: str) -> Callable[[str], str]:
    import regex

    try:
        pattern = regex.compile(source)
    except regex.error as error:
        raise InputError(f"the pattern to extract is not valid: {error}") from error

    def last_match(text: str) -> str:
        try:
            matches = list(pattern.finditer(text, timeout=_PATTERN_SECONDS))
        except TimeoutError:
            raise InputError("the pattern to extract takes too long; simplify it") from None
        return str(matches[-1][min(1, pattern.groups)] or "") if matches else ""

    return last_match
