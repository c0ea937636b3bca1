import pytest

import matlower as ml


@pytest.fixture
def traces(monkeypatch):
    """A list that grows by one each time any jitted function is traced."""
    calls, specialize = [], ml.Jitted._specialize
    monkeypatch.setattr(
        ml.Jitted, "_specialize", lambda *a: calls.append(1) or specialize(*a)
    )
    return calls
