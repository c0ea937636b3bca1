"""A fixed slice of each generator's programs gives what plain NumPy gives."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("generator", "count"), [("random_arrays", 400), ("random_control_flow", 80)]
)
def test_nothing_is_wrong_and_little_is_refused(generator, count):
    script = Path(__file__).with_name(f"{generator}.py")
    command = [sys.executable, script, "--seed", "1", "--count", str(count)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    summary = done.stdout.splitlines()[-1]
    assert summary.startswith(f"{count} programs")
    assert int(re.search(r"(\d+) refused", summary)[1]) <= count // 100, done.stdout
