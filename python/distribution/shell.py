"""`./bazelw run //python:shell -- ARGUMENTS`: Python, with this checkout's matlower on its path."""

import os
import sys

os.chdir(os.environ["BUILD_WORKING_DIRECTORY"])
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
