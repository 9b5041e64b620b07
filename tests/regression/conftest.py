import pytest


@pytest.fixture(autouse=True)
def _array_api(monkeypatch):
    """Without this, one of scikit-learn's estimator checks skips."""
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
