"""From a path, a pipe or a gzipped file to bytes and lines, within the limits."""

import contextlib
import gzip
import io
import logging
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from jaxsent.errors import UserError, explaining

log = logging.getLogger(__name__)
STDIN = "-"
MAX_BYTES, MAX_LINE = 2 << 30, 16_000_000
_BLOCK = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def suffix_of(path: str | Path) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_BYTES >> 30} GiB, unpacked. Split it.")


def reading(name: str, kind: str) -> contextlib.AbstractContextManager[None]:
    remedy = "It may be cut off, or have a password. Save it again."
    return explaining(f"{name} cannot be read as {kind}", remedy)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The unpacked bytes, in a file that can be read more than once."""
    name = name_of(path)
    with contextlib.ExitStack() as held:

        def copied(source: Any) -> IO[bytes]:
            copy = held.enter_context(tempfile.TemporaryFile())
            while block := source.read(_BLOCK):
                check_size(name, copy.tell() + len(block))
                copy.write(block)
            copy.seek(0)
            return copy

        try:
            if str(path) == STDIN:
                file = copied(sys.stdin.buffer)
            else:
                check_size(name, path.stat().st_size)
                file = held.enter_context(path.open("rb"))
                file = file if file.seekable() else copied(file)
            if opening(file, 2) == b"\x1f\x8b":
                unpacked = gzip.GzipFile(fileobj=file, mode="rb")
                check_size(name, unpacked.seek(MAX_BYTES + 1))  # Before any of it fills a disk.
                unpacked.rewind()
                file = copied(unpacked)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise UserError(f"{name} is a cut-off or damaged gzip file. Copy it again.") from None
        except OSError as error:
            raise UserError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
        yield file


def opening(file: IO[bytes], size: int) -> bytes:
    found = file.read(size)
    file.seek(0)
    return found


class Text:
    """A file's lines, with their ends, from the top each time that it is iterated."""

    def __init__(self, name: str, file: IO[bytes]) -> None:
        import charset_normalizer

        # ASCII reads alike in each encoding, so the sample is the first block that has more.
        blocks = iter(lambda: file.read(_BLOCK) + file.readline(MAX_LINE), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
        readings = charset_normalizer.from_bytes(
            sample + b" " * (len(sample) % 2),
            cp_isolation=_ENCODINGS,
            threshold=100,
            preemptive_behaviour=False,
        )
        # The library's own ranking can prefer a garbled cp1252 reading of valid UTF-8.
        best = min(readings, key=lambda own: _ENCODINGS.index(own.encoding), default=None)
        self.name = name
        if best is None:
            raise self._undecodable()
        if best.encoding == "cp1252":
            # Read so, UTF-8 with a few cut characters would have all of its others garbled.
            mended = sample.decode(errors="replace")
            if 2 * mended.count("\ufffd") < len(mended) - len(mended.encode("ascii", "ignore")):
                before = mended.partition("\ufffd")[0][-30:]
                raise UserError(
                    f"{name} is UTF-8 with a broken character after {before!r}. Mend it."
                )
            log.info("%s is not UTF-8, and is read as Windows-1252.", name)
        self.windows = best.bom or best.encoding != "utf_8"
        """Whether it was saved with a BOM or a Windows encoding."""
        encoding = "utf-8-sig" if best.encoding == "utf_8" else best.encoding
        self._text = io.TextIOWrapper(file, encoding, newline="")

    def _undecodable(self) -> UserError:
        return UserError(f"{self.name} is not text in one known encoding. Save it in UTF-8.")

    def read(self, size: int = -1) -> str:
        self._text.seek(0)
        try:
            text = self._text.read(size)
        except UnicodeError:
            raise self._undecodable() from None
        return self._without_nul(text, self.name)

    def _without_nul(self, text: str, where: str) -> str:
        if "\0" in text:
            raise UserError(
                f"{where} has a NUL character, so it is not text, or is UTF-16 with no byte-order "
                "mark. Save it in UTF-8, without any."
            )
        return text

    def __iter__(self) -> Iterator[str]:
        self._text.seek(0)
        try:
            for number, line in enumerate(iter(lambda: self._text.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise UserError(
                        f"{self.name}, line {number} is over the limit of {MAX_LINE:,} characters "
                        "for a line. Split it."
                    )
                yield self._without_nul(line, f"{self.name}, line {number}")
        except UnicodeError:
            raise self._undecodable() from None


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


def read_text(path: Path, size: int = -1) -> str:
    with opened(path) as file:
        return Text(name_of(path), file).read(size)
