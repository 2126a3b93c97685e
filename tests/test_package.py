"""What a user installs, and what the README tells them to type."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from commands import served
from runs import card_payments, written
from servers import ROOT

import riskweave


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    uv = shutil.which("uv", path=ROOT / ".tools/uv/bin") or pytest.skip("no uv: run `make install`")
    subprocess.run([uv, "build", "--quiet", "--offline", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    source = ROOT / "src"
    files = {str(path.relative_to(source)) for path in source.rglob("*.*") if "__pycache__" not in path.parts}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "riskweave/training/report.html.jinja" in files
        assert {name for name in wheel.namelist() if name.startswith("riskweave/")} == files


@pytest.mark.slow
def test_the_readmes_examples_run(tmp_path, monkeypatch):
    """As written, but for the preset and the port."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [_, commands, request] = [code for language, code in blocks if language == "sh"]
    [python] = [code for language, code in blocks if language == "python"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    written(card_payments(), tmp_path / "data", "csv")

    *steps, serve = (line for line in commands.splitlines() if line.startswith("riskweave"))
    assert serve.startswith("riskweave serve")
    for step in steps:
        subprocess.run(step.replace("--data data", "--data data --preset tiny"), shell=True, check=True)
    with served(riskweave.Riskweave()) as server:
        answer = subprocess.check_output(request.replace("localhost:8080", server.http), shell=True)
    assert b'"decision":"allow"' in answer
    names = {}
    exec(python, names)
    assert len(names["decisions"]) == 3000
