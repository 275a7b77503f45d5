"""Getting at a file's text: pipes, gzip, encodings and line ends. Knows nothing of its layout."""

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

from prudent.core.errors import InputError
from prudent.core.notes import warn_once

MAX_LINE = 64 << 20  # characters; in UTF-8 JSONL, bytes

_CHUNK = 1 << 20
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UNDECODED = re.compile("[\udc80-\udcff]")
# Other code pages read as Windows-1252 give long runs of accents, or symbols inside words.
_NOT_WESTERN = re.compile(
    "[À-ÿ]{4}|(?<![A-Za-zÀ-ÿ])[À-ÿ]{2,3}(?![A-Za-zÀ-ÿ])|[\ufffdƒ]|[A-Za-zÀ-ÿ][¡-³µ-¿†‡ˆ‰˜][A-Za-zÀ-ÿ]"
)


class File:
    """A file that can be read again and again, though it may have come through a pipe."""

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
        """The bytes, unzipped if they are gzip's."""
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
        """About the first megabyte, to tell the layout by."""
        return self.head.decode(self._encoding, "replace").removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        """Lines with their ends. Only LF ends one, unless the file has CR and no LF at all."""
        for number, line in enumerate(self.pieces(MAX_LINE + 1), 1):
            if len(line) > MAX_LINE:
                raise self.error(f"the line is over the limit of {MAX_LINE:,} characters", number)
            yield line

    def lines_to_decode(self) -> Iterator[str | bytes]:
        """`lines`, but those of a UTF-8 file stay bytes, which are cheaper to send to a worker."""
        if self._encoding != "utf-8" or "\n" not in self.opening_text:
            yield from self.lines()
            return
        with self.binary() as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE + 1), b""), 1):
                if len(line) > MAX_LINE:
                    raise self.error(f"the line is over the limit of {MAX_LINE:,} bytes", number)
                yield line.removeprefix(codecs.BOM_UTF8)

    def pieces(self, longest: int) -> Iterator[str]:
        """Lines, any longer one being given in pieces."""
        end = "\r" if "\r" in self.opening_text and "\n" not in self.opening_text else "\n"
        number = 1
        with self.binary() as stream:
            text = io.TextIOWrapper(stream, self._encoding, "surrogateescape", newline=end)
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
    def _encoding(self) -> str:
        if self._asked_encoding:
            try:
                b"".decode(self._asked_encoding), "a".encode(self._asked_encoding)
            except LookupError:
                raise InputError(f"unknown encoding '{self._asked_encoding}'") from None
            return self._asked_encoding
        for mark, encoding in _BOMS:
            if self.head.startswith(mark):
                return encoding
        even, odd = (self.head[start:4096:2].count(0) for start in (0, 1))
        if abs(even - odd) > min(len(self.head), 4096) / 8:
            return "utf-16-be" if even > odd else "utf-16-le"
        return self._eight_bit_encoding()

    def _eight_bit_encoding(self) -> str:
        """Judge by the first stretch that is not ASCII."""
        line = 1
        with self.binary() as stream:
            for _ in range(MAX_LINE // _CHUNK):
                chunk = stream.read(_CHUNK)
                if not chunk.isascii():
                    chunk += stream.readline(_CHUNK)
                    break
                line += chunk.count(b"\n")
        as_utf8 = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(
            chunk, final=len(chunk) < _CHUNK
        )
        if not (broken := _UNDECODED.search(as_utf8)):
            return "utf-8"
        western = chunk.decode("cp1252", "replace")
        undecoded = len(_UNDECODED.findall(as_utf8))
        decoded = len(re.findall("[^\0-\x7f]", as_utf8)) - undecoded
        if decoded > undecoded / 10 or _NOT_WESTERN.search(western):
            raise self._not_text(line + as_utf8.count("\n", 0, broken.start()))
        example = re.findall(r"\w{0,12}[^\0-\x7f]\w{0,12}", western)[0]
        warn_once(
            f"{self.name} is not UTF-8 and is read as Windows-1252, which gives '{example}'; "
            "if that is wrong, name the code page with --encoding"
        )
        return "cp1252"

    def _not_text(self, line: int) -> InputError:
        return self.error(not_text(self._asked_encoding or "UTF-8"), line)


def not_text(encoding: str) -> str:
    return (
        f"these bytes are not {encoding} text; save the file as UTF-8, "
        "or name its code page, as in --encoding cp1251"
    )


@contextmanager
def opened(name: str, encoding: str | None = None) -> Iterator[File]:
    """The file of this name; "-" is standard input. A pipe is first copied to a temporary file."""
    path = Path(name)
    if name != "-" and path.is_file():
        yield File(name, path, encoding)
        return
    label = "standard input" if name == "-" else name
    with ExitStack() as stack:
        try:
            pipe = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="prudent-"))) / "in"
            _spool(pipe, copy, label)
        except OSError as error:
            raise InputError(f"cannot read {label}: {error.strerror}") from error
        yield File(label, copy, encoding)


def _spool(pipe: IO[bytes], path: Path, label: str) -> None:
    unbroken = 0
    with path.open("wb") as copy:
        while chunk := pipe.read(_CHUNK):
            unbroken = 0 if b"\n" in chunk else unbroken + len(chunk)
            if unbroken > MAX_LINE:
                raise InputError(f"{label} has a line over the limit of {MAX_LINE:,} characters")
            copy.write(chunk)
