"""Keeping the scores of an unfinished `metric score` beside its output, so that it resumes."""

import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from prudent._version import __version__
from prudent.core.cache import key_of
from prudent.core.notes import logger
from prudent.core.segment import Segment
from prudent.formats.documents import partial_folder, write_whole
from prudent.metric.results import SegmentScore

ROWS_A_SAVE = 256


class Journal:
    """A file for each block of finished rows, named by a digest of all that their scores rest on.

    A changed row, metric or setting thus finds no file, and is scored again.
    """

    def __init__(self, output: Path, *settings: object) -> None:
        self._folder = partial_folder(output)
        self._settings = repr((__version__, settings))
        self._kept = self._rows = 0

    def kept_or(
        self, rows: Sequence[Segment], scores: Iterable[SegmentScore], *more_settings: object
    ) -> list[SegmentScore]:
        """Return the rows' scores from an earlier run, or else consume `scores` and keep them."""
        path = self._folder / f"{key_of(self._settings, repr((rows, more_settings))).hex()}.json"
        self._rows += len(rows)
        try:
            found = [*map(SegmentScore._from_dict, json.loads(path.read_bytes()))]
        except (OSError, ValueError):  # not scored yet, or cut short by a loss of power
            found = []
        self._kept += len(found)
        if not found:
            found = list(scores)
            self._folder.mkdir(exist_ok=True)
            write_whole(path, [json.dumps([score.to_dict() for score in found]).encode()])
        return found

    def finish(self) -> None:
        """Delete the journal, once the output is written."""
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._kept:
            logger.warning(f"kept {self._kept:,} of {self._rows:,} rows from an earlier run")
