"""Pinned downloads and the TFDS builder, against a server on loopback."""

import functools
import hashlib
import http.server
import lzma
import subprocess
import threading

import pytest

from jaxsent.data import builtin, downloads
from jaxsent.data.builtin import amazon5
from jaxsent.data.downloads import DownloadError, Pin, fetch
from tests.helpers import TINY, arguments, command

BODY = b"one\ntwo\n"
PIN = Pin("set/file", "file", hashlib.sha256(BODY).hexdigest())


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder behind the download host, with an empty cache in front of it."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    monkeypatch.setattr(handler.func, "log_message", lambda *_: None)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("JAXSENT_CACHE", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_a_download_is_checked(served):
    (served / "file").write_bytes(BODY)
    blob = subprocess.check_output(["git", "hash-object", served / "file"], text=True).strip()
    assert fetch(PIN) == fetch(Pin("set/file", "file", blob)) == BODY
    (served / "file").write_bytes(BODY + b"!")
    for digest in (PIN.digest, blob):
        with pytest.raises(DownloadError, match="is not the pinned file"):
            fetch(Pin("set/file", "file", digest))


def test_the_mirror_comes_first_and_is_checked_too(served, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXSENT_DATA_MIRROR", str(tmp_path))
    (copy := tmp_path / "set" / "file.xz").parent.mkdir()
    copy.write_bytes(lzma.compress(BODY))
    assert fetch(PIN) == BODY
    copy.write_bytes(lzma.compress(b"other"))
    with pytest.raises(DownloadError, match=r"file\.xz is not the pinned file"):
        fetch(PIN)


def test_a_failed_download_is_one_message(served, tmp_path, capsys, no_compilation):
    code, out, err = command(capsys, "train", "hatn", *arguments(TINY), "--out", tmp_path / "run")
    assert (code, out, err.count("Error:")) == (2, "", 1)
    assert "review_positive" in err
    assert "JAXSENT_DATA_MIRROR" in err
    assert not (tmp_path / "run").exists()


def test_the_builder_keeps_order_and_splits_each_class(served, monkeypatch):
    monkeypatch.setattr(amazon5, "lines", lambda name: [f"{name} {n}" for n in range(5)])
    monkeypatch.setattr(amazon5, "_TRAIN_PER_CLASS", 4)
    dvd = builtin.domain("amazon5", "dvd", "")
    everything, (train, dev) = dvd.labelled(), dvd.split()
    assert everything.texts[4:6] == [
        "amazon5/dvd/review_positive 4",
        "amazon5/dvd/review_negative 0",
    ]
    assert everything.labels == ["positive"] * 5 + ["negative"] * 5
    assert (dev.labels, len(train)) == (["positive", "negative"], 8)
    assert dvd.unlabelled() == [f"amazon5/dvd/review_unlabeled {n}" for n in range(5)]


def test_missing_pools_suggest_the_transductive_protocol(
    served, mirror, tmp_path, capsys, no_compilation
):
    code, _, err = command(capsys, "train", "hatn", "--out", tmp_path / "run")
    assert code == 2
    assert "review_unlabeled" in err
    assert "data.unlabelled=test" in err
