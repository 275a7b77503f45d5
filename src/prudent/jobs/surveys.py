"""Keeping a run's first pass over its input, so that a resumed run need not repeat it."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from prudent._version import __version__
from prudent.core.cache import key_of
from prudent.core.settings.files import RunOptions
from prudent.core.survey import Survey
from prudent.formats.documents import is_stream, write_whole
from prudent.jobs.sinks import run_folder


class KeptSurvey:
    """The survey in a run's folder. It is trusted only where that run goes on.

    A run refuses to go on under other settings, so only those that may change are in `about`.
    """

    def __init__(self, options: RunOptions, *about: object) -> None:
        self._key, self._resumes = key_of(__version__, repr(about)).hex(), False
        self._path: Path | None = None
        if (output := options.output) and not is_stream(output):
            self._path = run_folder(output) / "survey.json"
            self._resumes = not options.overwrite and output.is_file() and output.stat().st_size > 0

    def load(self) -> Survey | None:
        if self._path and self._resumes:
            with suppress(OSError, ValueError, TypeError):  # there is none, or it was cut short
                key, rows, failed, facts = json.loads(self._path.read_bytes())
                counts = Counter({(kind, value): count for kind, value, count, _ in facts})
                places = {(kind, value): place for kind, value, _, place in facts}
                return Survey(rows, failed, counts, places) if key == self._key else None
        return None

    def save(self, survey: Survey) -> None:
        facts = [[*fact, count, survey.first_place[fact]] for fact, count in survey.counts.items()]
        if self._path:
            kept = json.dumps([self._key, survey.rows, survey.failed, facts])
            write_whole(self._path, [kept.encode()])
