"""The errors Prudent raises on purpose. Each message names the cause and, if any, the remedy."""


class PrudentError(Exception):
    """The base class of every error that Prudent raises on purpose."""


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
        super().__init__(f"{purpose} needs the '{extra}' extra; {how_to_install(extra)}")


class UndefinedScoreError(PrudentError):
    """A score has no value for this belief, such as agreement within a single sample."""


def in_temporary_folder(error: Exception) -> str:
    """Return the end of a message about a failed write in the temporary folder."""
    import tempfile

    return (
        f"in the temporary folder '{tempfile.gettempdir()}': {getattr(error, 'strerror', error)}; "
        "free some space there, or set TMPDIR to another folder"
    )


def how_to_install(extra: str) -> str:
    """Return the command that installs an extra from where Prudent came from (PEP 610)."""
    import json
    from importlib import metadata

    installed = next(iter(metadata.distributions(name="prudent")), None)
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
        return f'run: pip install "prudent[{extra}] @ {url}"'
    if "archive_info" in origin:
        return f'run: pip install "prudent[{extra}] @ {origin["url"].partition("?")[0]}"'
    return f'in Prudent\'s source folder run: pip install ".[{extra}]"'
