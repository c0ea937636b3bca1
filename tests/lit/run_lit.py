"""Runs this folder's tests, from the root of the runfiles."""

import sys

from lit.main import main

if __name__ == "__main__":
    sys.argv += ["--verbose", "tests/lit"]
    main()
