"""The entry point of every pytest_test."""

import os
import sys
from pathlib import Path

import pytest

if __name__ == "__main__":
    options = ["-q", "-ra", "-p", "no:cacheprovider", "--rootdir=."]
    if scratch := os.environ.get("TEST_TMPDIR"):
        options.append(f"--basetemp={Path(scratch) / 'pytest'}")
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(Path(scratch) / "hypothesis")
    if report := os.environ.get("XML_OUTPUT_FILE"):
        options.append(f"--junitxml={report}")
    if selection := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        options += ["-k", selection]
    sys.exit(pytest.main(options + sys.argv[1:]))
