"""Pinned files, taken from the mirror folder or downloaded, and checked either way."""

import hashlib
import http.client
import logging
import lzma
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from jaxsent.errors import UserError

log = logging.getLogger(__name__)
HOST = "https://raw.githubusercontent.com"


class DownloadError(UserError):
    """A pinned file could not be had."""


@dataclass(frozen=True)
class Pin:
    name: str
    """Its path in the mirror folder, where it may also end in .xz."""
    address: str
    """OWNER/REPOSITORY/COMMIT/PATH on GitHub."""
    digest: str
    """A SHA-256, or a git blob id (40 digits) for a file known only by that."""

    def matches(self, data: bytes) -> bool:
        if len(self.digest) == 40:
            return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == self.digest
        return hashlib.sha256(data).hexdigest() == self.digest


def fetch(pin: Pin) -> bytes:
    mirror = os.environ.get("JAXSENT_DATA_MIRROR")
    copies = [Path(mirror).expanduser() / f"{pin.name}{end}" for end in ("", ".xz") if mirror]
    copy = next((path for path in copies if path.is_file()), None)
    origin = copy or f"{HOST}/{pin.address}"
    try:
        if copy:
            data = lzma.decompress(copy.read_bytes()) if copy.suffix == ".xz" else copy.read_bytes()
        else:
            log.info("Downloading %s", pin.name)
            with urllib.request.urlopen(str(origin), timeout=30) as response:
                data = response.read()
    except (OSError, http.client.HTTPException, lzma.LZMAError) as error:
        raise DownloadError(
            f"Could not get {origin} ({getattr(error, 'reason', error)}). Try again, or put the "
            f"file at {pin.name} in a folder and name that folder in JAXSENT_DATA_MIRROR."
        ) from None
    if not pin.matches(data):
        raise DownloadError(
            f"{origin} is not the pinned file: its checksum should be {pin.digest}. "
            + ("Replace or remove that copy." if copy else "Try again, or check your proxy.")
        )
    return data
