"""Opening a file as text, through pipes, gzip, encodings and line ends."""

import codecs
import gzip
import hashlib
import io
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO, cast

from prudent.core.errors import InputError, in_temporary_folder
from prudent.core.notes import warn_once

MAX_LINE = 64 << 20  # characters; in UTF-8 JSONL, bytes

_CHUNK = 1 << 20
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"),
    *("utf-32-be", "cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
    *(f"cp{number}" for number in range(1250, 1259)),
    *("mac-roman", "cp850", "cp866", "koi8-r", "euc_jis_2004", "iso8859-2", "iso8859-5"),
)


class File:
    """A file that can be read again and again, though it may have come through a pipe.

    A `Format` reads it by `lines()` or `binary()`, and tells it by `head` or `opening_text`.
    """

    def __init__(self, name: str, path: Path, encoding: str | None) -> None:
        self.name = name
        self.path = path
        self._asked_encoding = encoding
        self.suffix = Path(name.lower().removesuffix(".gz")).suffix

    def error(self, cause: object, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{'' if line is None else f', line {line}'}: {cause}")

    def digest(self) -> str:
        with self.path.open("rb") as raw:
            return hashlib.file_digest(raw, "sha256").hexdigest()

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """Open the file's bytes, decompressed if they are gzipped."""
        try:
            with self.path.open("rb", _CHUNK) as raw:
                zipped = raw.read(2) == b"\x1f\x8b"
                raw.seek(0)
                yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if zipped else raw
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(f"the gzip data is damaged or cut short ({error})") from error
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}") from error

    @cached_property
    def head(self) -> bytes:
        with self.binary() as stream:
            return stream.read(_CHUNK)

    @cached_property
    def opening_text(self) -> str:
        """The text of about the first megabyte, by which a format is recognised."""
        return self.head.decode(self.encoding, "replace").removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        """Yield the lines with their ends. Only LF ends one, unless the file has only CR."""
        for number, line in enumerate(self.pieces(MAX_LINE + 1), 1):
            if len(line) > MAX_LINE:
                raise self.error(f"the line is over the limit of {MAX_LINE:,} characters", number)
            yield line

    def lines_to_decode(self) -> Iterator[str | bytes]:
        """Yield the lines, as bytes in a UTF-8 file, which are cheaper to send to a worker."""
        if self.encoding != "utf-8" or "\n" not in self.opening_text:
            yield from self.lines()
            return
        with self.binary() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), b""), 1):
                if len(line) > MAX_LINE:
                    raise self.error(f"the line is over the limit of {MAX_LINE:,} bytes", number)
                yield line.removeprefix(codecs.BOM_UTF8)

    def pieces(self, longest: int) -> Iterator[str]:
        """Yield the lines, cutting any that is longer than `longest` into pieces."""
        end = "\r" if "\r" in self.opening_text and "\n" not in self.opening_text else "\n"
        number = 1
        with self.binary() as stream:
            text = io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline=end)
            try:
                while piece := text.readline(longest):
                    if not piece.isascii():
                        piece.encode()  # fails on any byte that did not decode
                        piece = piece.removeprefix("\ufeff")  # joined files have one in each
                    yield piece
                    number += piece.endswith(end)
            except UnicodeError as error:
                raise self._not_text(number) from error

    @cached_property
    def encoding(self) -> str:
        if self._asked_encoding:
            try:
                b"".decode(self._asked_encoding), "a".encode(self._asked_encoding)
            except LookupError:
                raise InputError(f"unknown encoding '{self._asked_encoding}'") from None
            return self._asked_encoding
        import chardet

        found = chardet.detect(
            self.head, max_bytes=_CHUNK, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
        if found in (None, "ascii", "utf-8-sig"):
            return "utf-8"
        if not found.startswith("utf"):
            words = re.findall(r"\w{0,12}[^\0-\x7f]\w{0,12}", self.head.decode(found, "replace"))
            warn_once(
                f"{self.name} is not UTF-8 and is read as {found}, which gives "
                f"'{' '.join(words[:3])}'; if that is wrong, save the file as UTF-8, or name its "
                "code page with `encoding`"
            )
        return str(found)

    def _not_text(self, line: int) -> InputError:
        return self.error(not_text(self._asked_encoding or "UTF-8"), line)


def not_text(encoding: str) -> str:
    return (
        f"these bytes are not {encoding} text; save the file as UTF-8, "
        "or name its code page, as in `encoding` cp1251"
    )


@contextmanager
def opened(name: str, encoding: str | None = None) -> Iterator[File]:
    """Open the named file, or standard input for "-". A pipe is copied to a temporary file."""
    path = Path(name)
    if name != "-" and path.is_file():
        yield File(name, path, encoding)
        return
    label = "standard input" if name == "-" else name
    with ExitStack() as stack:
        try:
            pipe = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {label}: {error.strerror}") from error
        try:
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="prudent-"))) / "in"
            _spool(pipe, copy, label)
        except OSError as error:
            raise InputError(
                f"cannot keep a copy of {label} {in_temporary_folder(error)}"
            ) from error
        yield File(label, copy, encoding)


def _spool(pipe: IO[bytes], path: Path, label: str) -> None:
    unbroken = 0
    with path.open("wb") as copy:
        while chunk := pipe.read(_CHUNK):
            unbroken = 0 if b"\n" in chunk else unbroken + len(chunk)
            if unbroken > MAX_LINE:
                raise InputError(f"{label} has a line over the limit of {MAX_LINE:,} characters")
            copy.write(chunk)
