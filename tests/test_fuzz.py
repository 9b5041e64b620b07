import pytest

from tests.fuzz import TARGETS, trial


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_trials_pass(target):
    for seed in range(60):
        trial(target, seed)
