import pytest

from tests.fuzz import TARGETS, trial


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_trials_pass(target):
    for seed in range(60):
        trial(target, seed)


def test_a_far_row_that_only_the_penalty_exposes_does_not_move_the_intercept():
    trial("regressions", 1799065221010496)
