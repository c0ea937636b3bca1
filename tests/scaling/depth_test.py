"""No stage recurses on the depth of its input, or needs much memory for it."""

import pytest

from tests.scaling.functions import FORMS, module
from tests.support.tools import PLUGIN, run

# In KB. A frame for each operation would not fit this stack.
LIMITS = 'ulimit -s 256 -d 1000000 && exec "$@"'


@pytest.mark.parametrize("form", FORMS)
def test_deep_function_is_lowered_on_a_small_stack(form):
    opt = ["opt", f"-load-pass-plugin={PLUGIN}", "-passes=matlower", "-S"]
    lowered = run("bash", "-c", LIMITS, "bash", *opt, stdin=module(form, 4000))
    assert "define void @f" in lowered
    assert "@llvm.matrix" not in lowered
