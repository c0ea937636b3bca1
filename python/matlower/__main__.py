"""`python -m matlower`."""

import sys

from matlower.cli import main

sys.exit(main())
