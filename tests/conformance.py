"""scikit-learn's estimator checks, in the same way on every supported release."""

import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator


def with_checks(estimators, expected_failed_checks=lambda estimator: {}):
    """Parametrize a test by (estimator, check). An expected failure may also pass."""
    cases = []
    for estimator in estimators:
        excused = expected_failed_checks(estimator)
        for instance, check in estimator_checks_generator(estimator):
            name = check.func.__name__ if not hasattr(check.func, "func") else check.func.func.__name__
            marks = [pytest.mark.xfail(reason=excused[name], strict=False)] if name in excused else []
            cases.append(pytest.param(instance, check, marks=marks, id=f"{instance!r:.60}-{name}"))
    return pytest.mark.parametrize(("estimator", "check"), cases)
