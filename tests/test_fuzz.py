import pytest

from tests.fuzz import TARGETS, trial


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_trials_pass(target):
    for seed in range(60):
        trial(target, seed)


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(1799065221010496, id="a far row that only the penalty exposes"),
        pytest.param(1799065654054021, id="responses with and without room for a third start"),
    ],
)
def test_rare_regressions(seed):
    trial("regressions", seed)
