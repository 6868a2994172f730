"""The first run, from a wheel and from a git URL, installed outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, python

pytestmark = pytest.mark.online


def run(*words, cwd):
    subprocess.run([*map(str, words)], cwd=cwd, check=True, capture_output=True)


def test_a_wheel_and_a_git_url_install_the_same_working_package(tmp_path):
    source = tmp_path / "source"
    for name in ("jaxsent", "configs"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *words, cwd=source)
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", source, cwd=tmp_path)
    origins = {"wheel": next(tmp_path.glob("*.whl")), "git": f"git+{source.as_uri()}"}
    for name, origin in origins.items():
        run(*pip, "install", "--no-deps", "--no-compile", "--target", name, origin, cwd=tmp_path)
    shutil.rmtree(source)

    wheel, from_git = (
        {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        for folder in (tmp_path / name / "jaxsent" for name in origins)
    )
    assert wheel == from_git
    path = {"PYTHONPATH": str(tmp_path / "git")}
    where = "from jaxsent.config import loading; print(loading.shipped('sweeps')['hatn_table'])"
    assert python("-c", where, cwd=tmp_path, env=path).out.startswith(str(tmp_path / "git"))
    code, out, err = python("-m", "jaxsent.train", cwd=tmp_path, env=path)
    assert (code, "Target test" in out) == (0, True), err
