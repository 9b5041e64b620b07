"""Turns a formula and a frame into a design matrix, and new rows into the same columns.

formulaic parses, transforms and builds the columns. In between, each factor passes through here, which
is where rows go missing, unused levels are dropped and new ones are refused.
"""

import builtins
import json
import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.materializers import FactorValues
from formulaic.parser.types import Factor, Term
from formulaic.utils.stateful_transforms import stateful_eval

from robuststat.inference.expressions import SAFE_BUILTINS, analyse
from robuststat.inference.transforms import FUNCTIONS
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.linear import check_width
from robuststat.summary.frames import Frame, PandasFrame, as_frame

MAX_CELLS = 1 << 31  # of a design matrix: 16 GB
_ABSENT = object()

Part = tuple[str, str]  # a factor's text, and formulaic's way to evaluate it: lookup, python or literal


def read_frame(data: Any, name: str) -> Frame:
    """Wrap a frame, or a mapping of columns or of one row's values."""
    if isinstance(data, Mapping):
        data = pd.DataFrame([data] if not any(map(np.ndim, data.values())) else dict(data))
    frame = as_frame(data)
    if frame is None or frame.is_series:
        raise TypeError(f"{name} must be a data frame or a dict of columns, got {type(data).__name__}.")
    return frame


def _column(frame: Frame, name: str, as_levels: bool) -> pd.Series:
    """Return a column, numbered from 0. Numbers become float64, in which powers do not wrap around."""
    position = frame.position(frame.names[list(map(str, frame.names)).index(name)], "The formula")
    if frame.is_numeric(position) and not as_levels:
        values = frame.column(position)
        return pd.Series(
            values if values.dtype == bool else values.astype(np.float64, copy=False), copy=False
        )
    if isinstance(frame, PandasFrame):
        return frame.native.iloc[:, position].reset_index(drop=True)
    import narwhals as nw

    series = nw.from_native(frame.native, eager_only=True).get_column(name)
    if series.dtype == nw.Enum:
        return pd.Series(pd.Categorical(series.to_list(), series.cat.get_categories().to_list()))
    exact = series.null_count() and frame.is_numeric(position)
    return pd.Series(series.to_list(), dtype=object) if exact else pd.Series(series.to_numpy())


def _as_categorical(values: Any) -> pd.Categorical:
    """Return levels that JSON can hold: dates, intervals and the like go by their text."""
    found = pd.Categorical(values)
    return found.rename_categories(
        [v if isinstance(v, str | int | float) else str(v) for v in found.categories.tolist()]
    )


def _blocks(values: Any) -> list[Floats]:
    """Return the arrays that make up a numeric factor."""
    if isinstance(values, dict):
        return [np.asarray(v, np.float64) for k, v in values.items() if not str(k).startswith("__")]
    return [np.asarray(values, np.float64)]


@dataclass
class Encoding:
    """A formula with all that it learnt from the data."""

    formula: str
    terms: list[list[Part]]
    columns: list[str] = field(default_factory=list)  # the names that stand for a value in each row
    scope: dict[str, Any] = field(default_factory=dict)  # the caller's constants, functions and modules
    levels: dict[str, list[Any]] = field(default_factory=dict)
    states: dict[str, Any] = field(default_factory=dict)  # of transforms, for each factor
    lost: list[str] = field(default_factory=list)  # what could not be stored of the scope
    trusted: bool = True

    @classmethod
    def learn(
        cls, formula: str, frame: Frame, caller: Mapping[str, Any], present: Mask
    ) -> tuple[Self, Floats, list[str], Floats, str]:
        """Return the encoding, the design, its names, the response and its name. Update `present`."""
        response, terms = _parse(formula, frame)
        self = cls(formula, terms)
        names = set(map(str, frame.names))
        parts = list(dict.fromkeys([response, *self._parts()]))
        vectors = {}
        for part in parts:
            expression = analyse(part[0], part[1] == "lookup")
            for name in {*expression.values.values()} | expression.functions:
                value, called = caller.get(name, _ABSENT), name in expression.functions
                if name in names and name in expression.values.values():
                    self.columns.append(name)
                    value = value if called else _ABSENT
                if (
                    value is _ABSENT
                    or value is FUNCTIONS.get(name, _ABSENT)
                    or (called and not callable(value))
                ):
                    continue
                if _has_rows(value, frame.rows):
                    vectors[name] = frame.rows_like(value, name)
                    self.columns.append(name)
                else:
                    self.scope[name] = value.copy() if isinstance(value, list | dict | np.ndarray) else value
        self.columns = sorted(set(self.columns))
        factors = {part[0]: self._evaluate(part, frame, vectors, "data") for part in parts}
        y = factors[response[0]]
        if _is_categorical(y) or sum(block.size for block in _blocks(y.__wrapped__)) != frame.rows:
            raise TypeError(f"The response {response[0]!r} must be one column of numbers.")
        self._mark_missing(factors, present)
        if not present.any():
            raise ValueError(
                f"None of data's {frame.rows:,} rows is complete in the variables of {formula!r}."
            )
        for text, value in factors.items():
            if _is_categorical(value):
                self.levels[text] = value.__wrapped__[present].remove_unused_categories().categories.tolist()
        X, terms_out = self._matrix(factors, frame.rows)
        return self, X, terms_out, _blocks(y.__wrapped__)[0].ravel(), response[0]

    def encode(self, new: Any, context: Mapping[str, Any] | None) -> tuple[Floats, Frame]:
        """Return the design for new rows, with NaN in those that have a missing value."""
        frame = read_frame(new, "new")
        factors = {}
        for part in self._parts():
            if context is None and not (self.trusted or analyse(part[0], part[1] == "lookup").harmless):
                raise ValueError(
                    f"The stored formula's {part[0]!r} could run any code. If you trust it, pass context={{}}."
                )
            text, value = part[0], self._evaluate(part, frame, {}, "new", context)
            if _is_categorical(value):
                seen = value.__wrapped__.remove_unused_categories().categories.tolist()
                known = set(self.levels.get(text, ()))
                if new_levels := [level for level in seen if level not in known]:
                    raise ValueError(
                        f"{text!r} has the new levels {new_levels[:10]} in new; "
                        f"the fit knows only {self.levels.get(text, 'numbers')[:20]}."
                    )
            factors[text] = value
        present = np.ones(frame.rows, bool)
        self._mark_missing(factors, present)
        X = self._matrix(factors, frame.rows)[0]
        X[~present] = np.nan
        return X, frame

    def _parts(self) -> list[Part]:
        return list(dict.fromkeys(part for term in self.terms for part in term if part[1] != "literal"))

    def _resolve(self, name: str, context: Mapping[str, Any] | None, argument: str, called: bool) -> Any:
        for layer in (context or {}, self.scope):
            if name in layer and (callable(layer[name]) or not called):
                return layer[name]
        if name in self.lost:
            raise ValueError(
                f"The formula uses {name!r}, which could not be stored; pass context={{{name!r}: ...}}."
            )
        if name in FUNCTIONS:
            return FUNCTIONS[name]
        if hasattr(builtins, name) and (self.trusted or context is not None or name in SAFE_BUILTINS):
            return getattr(builtins, name)
        raise ValueError(
            f"The formula uses {name!r}, which is neither a column of {argument} nor a known name."
        )

    def _evaluate(
        self,
        part: Part,
        frame: Frame,
        vectors: Mapping[str, Any],
        argument: str,
        context: Mapping[str, Any] | None = None,
    ) -> Any:
        """Return a factor with formulaic's metadata: a Categorical, or numbers."""
        text, expression = part[0], analyse(part[0], part[1] == "lookup")
        names = {name: self._resolve(name, context, argument, True) for name in expression.functions}
        as_levels = text in self.levels if part[1] == "lookup" else "C" in expression.functions
        for identifier, name in expression.values.items():
            if name in vectors:
                value = vectors[name]
                names[identifier] = value if np.ndim(value) > 1 else _vector(value, name, as_levels)
            elif name not in self.columns:
                names[identifier] = self._resolve(name, context, argument, False)
            elif name in map(str, frame.names):
                names[identifier] = _column(frame, name, as_levels)
            else:
                raise ValueError(f"{argument} has no column {name!r}, which the formula needs.")
        try:
            with np.errstate(all="ignore"):
                value = stateful_eval(expression.code, names, None, self.states.setdefault(text, {}), None)
        except Exception as error:
            raise ValueError(
                f"Cannot evaluate {text!r} on {argument}: {type(error).__name__}: {error}"
            ) from error
        return _classified(text, value, frame.rows, text in self.levels)

    @staticmethod
    def _mark_missing(factors: Mapping[str, Any], present: Mask) -> None:
        for value in factors.values():
            if _is_categorical(value):
                present &= value.__wrapped__.codes >= 0
                continue
            for block in _blocks(value.__wrapped__):
                present &= ~np.isnan(block) if block.ndim == 1 else ~np.isnan(block).any(axis=1)

    def _matrix(self, factors: Mapping[str, Any], rows: int) -> tuple[Floats, list[str]]:
        ready, widths = {}, {}
        for text, value in factors.items():
            if text in self.levels:
                levels, found = self.levels[text], value.__wrapped__
                places = {level: j for j, level in enumerate(levels)}
                codes = np.array([*(places.get(v, -1) for v in found.categories.tolist()), -1])[found.codes]
                column = pd.Series(pd.Categorical.from_codes(codes, levels))
                ready[text], widths[text] = (
                    FactorValues(column, metadata=value.__formulaic_metadata__),
                    len(levels),
                )
            else:
                ready[text] = value
                widths[text] = sum(math.prod(block.shape[1:]) for block in _blocks(value.__wrapped__))
        width = sum(math.prod(widths.get(text, 1) for text, _ in term) for term in self.terms)
        try:
            check_width(width)
            if width * rows > MAX_CELLS:
                raise ValueError(f"It would hold {width * rows:,} numbers; the limit is {MAX_CELLS:,}.")
        except ValueError as error:
            raise ValueError(
                f"The design is too large, mostly for {max(widths, key=widths.__getitem__)!r}. {error}"
            ) from None
        terms = [
            Term(
                [Factor(text, eval_method="literal" if way == "literal" else "lookup") for text, way in term]
            )
            for term in self.terms
        ]
        spec = ModelSpec(SimpleFormula(terms, _ordering="none"), na_action="ignore", output="numpy")
        with np.errstate(invalid="ignore", over="ignore"):
            matrix = spec.get_model_matrix(pd.DataFrame(index=range(rows)), context=ready)
        return np.asarray(matrix.__wrapped__, np.float64), list(matrix.model_spec.column_names)

    def to_json(self) -> str:
        """Return the encoding as text. Of the caller's functions, only the names are kept."""
        scope, lost = {}, list(self.lost)
        for name, value in self.scope.items():
            try:
                scope[name] = _tagged(value)
            except TypeError:
                lost.append(name)
        content = {name: getattr(self, name) for name in ("formula", "terms", "columns", "levels")}
        return json.dumps(content | {"scope": scope, "lost": lost, "states": _tagged(self.states)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Undo `to_json`. Nothing is evaluated."""
        content = json.loads(text)
        return cls(
            str(content["formula"]), [[(str(a), str(b)) for a, b in term] for term in content["terms"]],
            content["columns"], {name: _untagged(value) for name, value in content["scope"].items()},
            content["levels"], _untagged(content["states"]), content["lost"], trusted=False,
        )  # fmt: skip

    def __getstate__(self) -> dict[str, Any]:
        scope, modules, lost = {}, {}, list(self.lost)
        for name, value in self.scope.items():
            if isinstance(value, ModuleType):
                modules[name] = value.__name__
                continue
            try:
                pickle.dumps(value)
                scope[name] = value
            except (pickle.PicklingError, AttributeError, TypeError):  # such as a lambda
                lost.append(name)
        return vars(self) | {"scope": scope, "lost": lost, "modules": modules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        modules = state.pop("modules")
        vars(self).update(state)
        self.scope |= {name: import_module(module) for name, module in modules.items()}


def _parse(formula: str, frame: Frame) -> tuple[Part, list[list[Part]]]:
    """Return the response and the terms."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', got {type(formula).__name__}.")
    try:
        parsed: Any = Formula.from_spec(
            formula, context={"__formulaic_variables_available__": list(map(str, frame.names))}
        )
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula {formula!r} cannot be read: {error}") from None
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, SimpleFormula) for side in sides):
        raise ValueError(f"formula must have the form 'response ~ terms', got {formula!r}.")
    left, right = (
        [[(f.expr, f.eval_method.value) for f in term.factors] for term in side or ()] for side in sides
    )
    if len(left) != 1 or len(left[0]) != 1 or left[0][0][1] == "literal":
        raise ValueError(f"formula must have one response, got {formula!r}; write I(a + b), or use fit_many.")
    return left[0][0], right


def _has_rows(value: Any, rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return isinstance(shape, tuple) and shape[:1] == (rows,)


def _vector(values: Any, name: str, as_levels: bool) -> pd.Series:
    """Return a vector from the caller's scope as if it were a column."""
    frame = as_frame(values)
    if frame is not None and not isinstance(frame, PandasFrame):
        values = values.to_numpy()
    return _column(PandasFrame(pd.DataFrame({name: values})), name, as_levels)


def _is_categorical(factor: Any) -> bool:
    return isinstance(factor.__wrapped__, pd.Categorical)


def _classified(text: str, value: Any, rows: int, has_levels: bool) -> Any:
    metadata = getattr(value, "__formulaic_metadata__", None)
    values = value if metadata is None else value.__wrapped__
    if not isinstance(values, dict) and np.shape(values)[:1] != (rows,):
        raise ValueError(
            f"{text!r} must give a value for each of {rows} rows, but has shape {np.shape(values)}."
        )
    if metadata is not None and metadata.kind is Factor.Kind.CATEGORICAL:
        return FactorValues(_as_categorical(values), metadata=metadata)
    if not isinstance(values, dict) and np.ndim(values) == 1:
        column = PandasFrame(pd.Series(values, copy=False))
        if column.dtypes[0].kind in "mMc":
            raise TypeError(
                f"{text!r} has the dtype {column.dtypes[0]}; make it numbers, or a factor with C()."
            )
        if has_levels or not column.is_numeric(0):
            return FactorValues(_as_categorical(values), kind="categorical", spans_intercept=True)
        values = column.column(0).astype(np.float64, copy=False)
    return FactorValues(values, metadata=metadata, kind="numerical")


def _tagged(value: Any) -> Any:
    """Return data that JSON keeps apart: arrays from lists, and keys that are numbers from text."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiubU":
        return {"array": value.tolist()}
    if isinstance(value, dict):
        return {"pairs": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | range):
        return [_tagged(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"A {type(value).__name__} in the formula's state is not plain data.")


def _untagged(value: Any) -> Any:
    if isinstance(value, dict):
        if "array" in value:
            return np.array(value["array"])
        return {key: _untagged(item) for key, item in value["pairs"]}
    return [_untagged(item) for item in value] if isinstance(value, list) else value
