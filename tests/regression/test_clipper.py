import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import robuststat as rs
from tests.conformance import with_checks

X = np.random.default_rng(0).normal(size=(100, 3))
X[0], X[1] = [1e4, np.nan, -np.inf], [-1e4, np.inf, 1e4]


@with_checks([rs.OutlierClipper(), rs.OutlierClipper(rs.Winsorize(side="upper"))])
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rule", ["impact", "mad", "winsorize", None, rs.ImpactClipping(side="upper")])
def test_training_rows_are_cleaned_as_by_clean(rule):
    assert_array_equal(rs.OutlierClipper(rule).fit_transform(X), rs.clean(X, 0, rule=rule))


def test_an_open_side_and_an_empty_column_let_new_data_pass():
    train = np.c_[[1, 2, 3, 4, 100], np.full(5, np.nan)]
    clipper = rs.OutlierClipper(rs.ImpactClipping(side="upper")).fit(train)
    assert_array_equal(clipper.transform([[-50, -7], [50, 7]]), [[-50, -7], [4, 7]])


def test_frames_keep_their_labels():
    frame = pd.DataFrame(X, range(5, 105), list("abc"))
    result = rs.OutlierClipper().set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(result, rs.clean(frame))
