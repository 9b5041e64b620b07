"""What `lm` and `lm_fit` return."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.arrays import Array
from robuststat._core.caller import warn
from robuststat.inference.estimates import half_width, uncentred
from robuststat.inference.record import REASONS, Record
from robuststat.inference.report import LOST, PENALISED, Report, lost_rows
from robuststat.inference.rows import read_design, read_weights
from robuststat.inference.uncertainty import contrast_df
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_finite
from robuststat.regression.state import new_state
from robuststat.summary.frames import Frame, PandasFrame, as_frame

if TYPE_CHECKING:
    from robuststat.inference.encoding import Encoding

ALIAS_TOLERANCE = 1e-5  # relative; well above the tolerance at which columns count as aliased


def _pandas() -> Any:
    import pandas  # fits of arrays should not wait for it

    return pandas


def _figure(name: str) -> Any:
    return property(lambda self: getattr(self.record, name))


def _per_term(name: str) -> Any:
    return property(lambda self: self._by_term(getattr(self.record, name)))


def _per_row(name: str) -> Any:
    return property(lambda self: self._by_row(getattr(self.record, name)))


class LinearFit:
    """A fitted linear model, with statsmodels' names.

    After a fit to a frame, results for terms are pandas objects, and results for rows are of the frame's
    own kind. After a fit to arrays, both are arrays.

    Attributes
    ----------
    terms : list of str
    params, bse, tvalues, pvalues, df : for each term
        Coefficients, standard errors, their ratios, two-sided p-values and their degrees of freedom.
        NaN for an aliased term. With a penalty only `params` is valid, and the errors are NaN.
    aliased : list of str
        The terms that earlier ones explain.
    rows : ndarray
        The positions in the data of the rows without missing values.
    fittedvalues, resid, robustness_weights, badness, leverage : for each of `rows`
        A rejected row's leverage is the hat value that it would have if it were let in. A row of zero
        weight has zero robustness weight, badness and leverage.
    nobs : int
        The rows of positive weight.
    df_resid : float
        The rows that were not rejected, less the parameters.
    scale : float
        The noise's standard deviation in a row of weight 1. (In statsmodels' OLS it is the variance.)
    rsquared, rsquared_adj : float
        Over the rows that were not rejected; about zero, not the mean, without an intercept.
    alpha, harshness : float
        The values used.
    converged : bool
    status : str
        As in `Fits`.
    record : Record
        All of these as unlabelled arrays. Do not write to them.
    """

    terms, nobs, df_resid, scale = map(_figure, ["terms", "nobs", "df_resid", "scale"])
    rsquared, rsquared_adj, cov_type = map(_figure, ["rsquared", "rsquared_adj", "cov_type"])
    alpha, harshness, converged, status = map(_figure, ["alpha", "harshness", "converged", "status"])
    params, bse, pvalues, df = map(_per_term, ["params", "bse", "pvalues", "df"])
    fittedvalues, resid, leverage = map(_per_row, ["fitted", "resid", "leverage"])
    robustness_weights, badness = map(_per_row, ["robustness_weights", "badness"])

    def __init__(
        self, record: Record, frame: Frame | None = None, encoding: "Encoding | None" = None
    ) -> None:
        self.record, self._frame, self._encoding = record, frame, encoding
        self._labelled = frame is not None or encoding is not None

    def _by_term(self, values: Floats, columns: Any = None) -> Any:
        if not self._labelled:
            return values.copy()
        if columns is None:
            return _pandas().Series(values.copy(), self.terms)
        return _pandas().DataFrame(values, self.terms, columns)

    def _row_labels(self) -> Any:
        if not isinstance(self._frame, PandasFrame):
            return self.rows
        return self._frame.table({}, None, per_row=True).index.take(self.record.rows)

    def _by_row(self, values: Floats) -> Any:
        if isinstance(self._frame, PandasFrame):
            return _pandas().Series(values.copy(), self._row_labels())
        return values.copy() if self._frame is None else self._frame.by_row(values.copy())

    def _table(self, columns: dict[str, Any]) -> Any:
        return _pandas().DataFrame(columns) if self._frame is None else self._frame.table(columns, None)

    def _refuse_penalty(self) -> None:
        if self.record.alpha:
            raise ValueError(PENALISED)

    @property
    def rows(self) -> Array:
        return self.record.rows.copy()

    @property
    def tvalues(self) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._by_term(self.record.params / self.record.bse)

    @property
    def aliased(self) -> list[str]:
        return [self.terms[j] for j in np.flatnonzero(np.isnan(self.record.params))]

    def cov_params(self) -> Any:
        """Return the covariance of the coefficients, with NaN for aliased terms."""
        self._refuse_penalty()
        cov, aliased = uncentred(self.record.cov, self.record.centre), np.isnan(self.record.params)
        cov[aliased] = cov[:, aliased] = np.nan
        return self._by_term(cov, self.terms)

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Return intervals that miss with probability `alpha`: lower ends in column 0, upper in column 1."""
        self._refuse_penalty()
        reach = half_width(self.record.bse, self.record.df, alpha)
        return self._by_term(self.record.params[:, None] + np.outer(reach, [-1, 1]), [0, 1])

    def summary(self, alpha: float = 0.05) -> Report:
        """Return the table of coefficients, with `as_text()` and `as_html()`."""
        model = self.record.response if self._encoding is None else self._encoding.formula
        return Report.of(self.record, model, alpha)

    def to_frame(self, alpha: float = 0.05) -> Any:
        """Return a tidy frame with a row for each term, of the data's kind or else pandas'."""
        record = self.record
        reach = half_width(record.bse, record.df, alpha)
        return self._table({
            "term": list(record.terms), "estimate": record.params.copy(), "std_error": record.bse.copy(),
            "statistic": np.asarray(self.tvalues), "p_value": record.pvalues.copy(),
            "conf_low": record.params - reach, "conf_high": record.params + reach,
        })  # fmt: skip

    def downweighted(self, below: float = LOST) -> Any:
        """Return a frame of the rows whose robustness weight is under `below`, the lightest first.

        Its column "row" is the position in the data, and "reason" is "large residual", "influence",
        "far in X" or "disputed level". A pandas frame also keeps the data's index.
        """
        record = self.record
        lost = lost_rows(record, check_number("below", below, 0, 1, "[]"))
        table = self._table({
            "row": record.rows[lost], "robustness_weight": record.robustness_weights[lost],
            "reason": np.array(REASONS)[record.reasons[lost]], "fitted": record.fitted[lost],
            "resid": record.resid[lost], "badness": record.badness[lost], "leverage": record.leverage[lost],
        })  # fmt: skip
        if self._frame is None or isinstance(self._frame, PandasFrame):
            table.index = self._row_labels()[lost]
        return table

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        *,
        alpha: float = 0.05,
        weights: Any = None,
        context: Mapping[str, Any] | None = None,
    ) -> Any:
        """Predict each row of `new`, with NaN where it has a missing value.

        Parameters
        ----------
        new : frame or dict after `lm`, design matrix after `lm_fit`, optional
            Without it, return `fittedvalues`.
        interval : {None, "confidence", "prediction"}
            For the mean response, or for a new row that is no outlier.
        alpha : float, default 0.05
            The probability that an interval misses.
        weights : array, number or column name, default 1
            The precisions of the new rows, for prediction intervals.
        context : mapping, optional
            Functions of your own that a stored formula calls. Passing it, even empty, declares that you
            trust the formula as code.

        Returns
        -------
        series or array
            With an interval, the columns "fit", "lower" and "upper" of a frame or an array.
        """
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
            self._refuse_penalty()
        if new is None:
            if interval is not None:
                raise ValueError(
                    "An interval needs new: the fit keeps no copy of its data, so pass it again."
                )
            return self.fittedvalues
        X, frame = self._design(new) if self._encoding is None else self._encoding.encode(new, context)
        record = self.record
        if np.isinf(X).any():
            check_finite("new", np.where(np.isnan(X), 0, X), record.terms)
        fit = X @ np.nan_to_num(record.params)
        self._warn_if_not_estimable(X)
        if interval is None:
            return fit if frame is None else frame.by_row(fit)
        X = X - X[:, :1] * record.centre  # a contrast has 0 for the intercept
        variance, disputed = (np.einsum("ij,ij->i", X @ cov, X) for cov in (record.cov, record.disputed_cov))
        if interval == "prediction":
            precision = read_weights(weights, frame, len(X))
            with np.errstate(divide="ignore", invalid="ignore"):
                variance += record.scale**2 / (1 if precision is None else precision)
        df = contrast_df(variance, disputed, np.array(record.df_cov), np.array(record.df_disputed))
        reach = half_width(np.sqrt(np.maximum(variance, 0)), df, alpha)
        columns = {"fit": fit, "lower": fit - reach, "upper": fit + reach}
        return np.column_stack([*columns.values()]) if frame is None else frame.table(columns, None, True)

    def _design(self, new: Any) -> tuple[Array, Frame | None]:
        frame, record = as_frame(new), self.record
        X = read_design(new, frame, "new")
        if X.shape[1] != len(record.terms):
            raise ValueError(f"new has {X.shape[1]} columns, but the design had {len(record.terms)}.")
        if frame is not None and (names := list(map(str, frame.names))) != record.terms:
            if sorted(names) == sorted(set(record.terms)):
                X = X[:, [names.index(term) for term in record.terms]]
            elif self._frame is not None and names != list(map(str, self._frame.names)):
                raise ValueError(f"new has the columns {names}, but the design had {record.terms}.")
        return X, frame

    def _warn_if_not_estimable(self, X: Array) -> None:
        relations = self.record.aliases.T
        if relations.size:
            X = X - X[:, :1] * self.record.centre
            broken = np.abs(X @ relations) > ALIAS_TOLERANCE * (1 + np.abs(X) @ np.abs(relations))
            if count := np.count_nonzero(broken.any(axis=1)):
                warn(
                    f"The data cannot determine {count:,} of these predictions: they depend on the aliased "
                    f"terms {self.aliased}, which were taken as zero.",
                    RuntimeWarning,
                )

    def to_state(self) -> dict[str, Any]:
        """Return the fit as a versioned dictionary of plain data, for `robuststat.from_state`."""
        formula = "" if self._encoding is None else self._encoding.to_json()
        return new_state("LinearFit", fitted=self.record.plain(), formula=formula)

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        record = Record.read(state["fitted"])
        if not state["formula"]:
            return cls(record)
        from robuststat.inference.encoding import Encoding  # imports formulaic and pandas

        return cls(record, None, Encoding.from_json(state["formula"]))

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
