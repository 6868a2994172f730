"""The cache folder, file hashes, and writes that land whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("JAXSENT_CACHE") or platformdirs.user_cache_dir("jaxsent")) / name


def split_sheet(given: str | Path) -> tuple[Path, str | None]:
    """`book.xlsx#Sales` is a sheet of that workbook, unless a file has that very name."""
    path = Path(given).expanduser()
    for place in (n for n, letter in enumerate(path.name) if letter == "#" and n):
        if not path.exists() and (
            (file := path.with_name(path.name[:place])).is_file() or str(file) == "-"
        ):
            return file, path.name[place + 1 :]
    return path, None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a sibling path for a new file or folder, and rename it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        draft.unlink(missing_ok=True)


def is_taken(folder: Path) -> bool:
    return folder.exists() and (folder.is_file() or any(folder.iterdir()))


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    with atomic(folder.resolve()) as draft:
        draft.mkdir()
        for name, data in files.items():
            (draft / name).write_bytes(data)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, as_json(value))


def as_json(value: Any) -> str:
    return json.dumps(value, indent=1, allow_nan=False) + "\n"
