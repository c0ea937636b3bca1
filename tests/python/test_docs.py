"""The documentation's Python examples run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import matlower as ml

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
EXAMPLES = {
    page.name: blocks
    for page in PAGES
    if (blocks := BLOCK.findall(page.read_text("utf-8")))
}


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples(page, tmp_path):
    # A page's blocks are one script, as a reader would type them.
    script = tmp_path / "example.py"
    script.write_text("\n".join(EXAMPLES[page]), "utf-8")
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)


def test_everything_is_there():
    assert {"python-tutorial.md", "python-api.md", "explorer.md"} <= set(EXAMPLES)


def test_each_public_name_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    names = [
        *ml.__all__,
        *(name for name in vars(ml.Module) if not name.startswith("_")),
    ]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", manual)] == []
