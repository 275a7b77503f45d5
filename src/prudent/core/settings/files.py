"""The settings that say how files are read and where results go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting
from prudent.core.settings.sampling import Sampling

OUTPUT_FORMATS = ("jsonl", "csv", "tsv", "lines")


def path_setting(default: Any, help: str) -> Any:
    return setting(default, help, metavar="FILE")


@dataclass(frozen=True, kw_only=True)
class TableSettings(Settings):
    """The settings that apply to every file that is read."""

    columns: dict[str, str] = setting(
        {},
        "Read a field from a column that has another name, such as prompt=question_text.",
        metavar="FIELD=NAME",
    )
    input_format: str | None = setting(
        None, "The input's format, if it is not recognised. `prudent list` shows the formats."
    )
    encoding: str | None = setting(
        None, "The input's text encoding, such as cp1251, if it is misread."
    )
    sheet: str | None = setting(None, "The name of the sheet to read, if the input is a workbook.")


@dataclass(frozen=True, kw_only=True)
class Input(TableSettings):
    """A file of prompts or beliefs; "-" is standard input.

    `lines_are` says what plain text holds. If samples, `n` lines make those of one prompt.
    """

    path: str
    source: str | None = path_setting(
        None,
        "A file with the prompts for plain-text samples, or with the requests for a batch API's "
        "results.",
    )
    samples: str | None = path_setting(
        None,
        "A file of samples that vote (pseudo-references). FILE then holds only the candidates.",
    )
    logprobs: str | None = path_setting(
        None, "A file with each sample's log-probability, one on each line."
    )
    references: tuple[str, ...] = path_setting((), "A file of gold answers, one on each line.")
    merge: tuple[str, ...] = path_setting(
        (), "A file with another model's samples for the same prompts, to add to those of FILE."
    )
    after: str | None = setting(
        None, "In a log, read only the replies that follow the one with this id.", metavar="ID"
    )
    lines_are: Literal["prompts", "samples"] = "prompts"
    n: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.merge and self.samples is not None:
            raise InputError("`merge` and `samples` do not go together; join the files first")
        if self.n is not None:
            Sampling(n=self.n)


@dataclass(frozen=True, kw_only=True)
class SegmentInput(TableSettings):
    """Files with a segment in each row; or plain text, a segment in each line.

    If they are `labelled`, people's scores must be there. With `verdicts`, a reviewer's are read,
    from the column `label` if that is named.
    """

    files: tuple[str, ...] = ()
    source: str | None = path_setting(
        None,
        "A plain-text file with one source segment on each line. With a PO file whose msgids are "
        "keys, it is the PO file of the source language.",
    )
    translations: tuple[str, ...] = path_setting(
        (), "A plain-text file with one system's translation of each source line."
    )
    reference: tuple[str, ...] = path_setting(
        (), "A plain-text file with a reference translation of each source line."
    )
    lp: str | None = setting(
        None, "The language pair, such as ro-en, of the rows that do not name their own."
    )
    labelled: bool = False
    verdicts: bool = False
    label: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        plain = (self.source, self.translations, self.reference)
        if self.files and any(plain[1:]):
            raise InputError("give FILE, or plain text with -s and -t, but not both")
        if not self.files and not all(plain[:2]):
            raise InputError("give a FILE of segments, or plain text as -s src.txt -t mt.txt")

    @property
    def paths(self) -> list[str]:
        return [p for p in (*self.files, self.source, *self.translations, *self.reference) if p]


@dataclass(frozen=True, kw_only=True)
class RunOptions(Settings):
    """Where results go and who computes them. None of this changes a result."""

    output: Path | None = setting(
        None, "The file to write the results to. By default they go to standard output."
    )
    format: str | None = setting(
        None,
        "The output's format, if not the one that its extension names.",
        choices=OUTPUT_FORMATS,
    )
    overwrite: bool = setting(
        False, "Replace an existing output and start again, instead of resuming."
    )
    workers: int | None = setting(
        None, "The number of processes, or of Ray actors, that share the rows.", low=1, high=4096
    )
    ray: str | None = setting(
        None, "Run on the Ray cluster at ADDRESS, or on a new local one if no address is given."
    )
    batch_size: int | None = setting(
        None, "The number of rows that are worked on together.", low=1, high=4096
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if str(self.output) == "-":
            vars(self)["output"] = None


@dataclass(frozen=True, kw_only=True)
class Budget(Settings):
    """The most that one call may spend. A resumed run has all of it again."""

    request_budget: int | None = setting(
        None,
        "Send at most this many requests to the model. Repeat the command to go on.",
        low=1,
        metavar="N",
    )
    token_budget: int | None = setting(
        None,
        "Send no more requests once the model has read and written this many tokens.",
        low=1,
        metavar="N",
    )


@dataclass(frozen=True, kw_only=True)
class Showing(Settings):
    """What `decide` gives besides each row's pick."""

    nbest: int | None = setting(
        None, "Also give this many of each row's best distinct candidates.", low=1, high=10**5
    )
    matrix: bool = setting(False, "Also give every candidate's utility against every sample.")
    summary: bool = setting(
        False, "Score the chosen responses against the gold answers, and print a summary."
    )
    score_with: str | None = setting(
        None, "The utility that scores the chosen responses in the summary. By default it is chrf."
    )
    gold_structure: str | None = setting(
        None,
        "The field with each sample's true kind. The summary then says how often the chosen "
        "response is the best of its kind.",
        metavar="FIELD",
    )
    report: Path | None = setting(None, "Write a report as an HTML page.", metavar="FILE.html")

    @property
    def summarises(self) -> bool:
        return bool(self.summary or self.score_with or self.gold_structure or self.report)
