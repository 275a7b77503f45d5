"""The errors Prudent raises on purpose. Each message names the cause and, if any, the remedy."""


class PrudentError(Exception):
    """Base of every error below."""


class InputError(PrudentError, ValueError):
    """A file, a row, a text or an option cannot be used as given."""


class UnreachableError(InputError):
    """The labels at hand cannot certify the target. The message says what would."""


class ModelError(PrudentError):
    """A model could not be loaded or run."""


class RowError(PrudentError):
    """One row could not be done, for a reason that need not hold for the others."""


class UtilityError(RowError):
    """A utility raised, or gave something other than a number for each pair."""


class MissingExtraError(PrudentError, ImportError):
    """An optional dependency is needed and is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(
            f"{purpose} needs the '{extra}' extra; "
            f'in Prudent\'s source folder run: pip install ".[{extra}]"'
        )


class UndefinedScoreError(PrudentError):
    """A score has no value for this belief, such as agreement within a single sample."""
