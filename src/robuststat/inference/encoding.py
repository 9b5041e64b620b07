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
from formulaic import ModelSpec, SimpleFormula
from formulaic.materializers import FactorValues
from formulaic.parser.types import Factor, Term
from formulaic.utils.stateful_transforms import stateful_eval

from robuststat.inference.expressions import SAFE_BUILTINS, Part, analyse, parse
from robuststat.inference.factors import (
    as_column,
    blocks,
    classify,
    has_rows,
    is_categorical,
    read_column,
    read_frame,
)
from robuststat.inference.transforms import FUNCTIONS
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.linear import check_width
from robuststat.summary.frames import Frame

MAX_CELLS = 1 << 31  # of a design matrix: 16 GB
_ABSENT = object()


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
        response, terms = parse(formula, list(map(str, frame.names)))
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
                if has_rows(value, frame.rows):
                    vectors[name] = frame.rows_like(value, name)
                    self.columns.append(name)
                else:
                    self.scope[name] = value.copy() if isinstance(value, list | dict | np.ndarray) else value
        self.columns = sorted(set(self.columns))
        factors = {part[0]: self._evaluate(part, frame, vectors, "data") for part in parts}
        y = factors[response[0]]
        if is_categorical(y) or sum(block.size for block in blocks(y.__wrapped__)) != frame.rows:
            raise TypeError(f"The response {response[0]!r} must be one column of numbers.")
        self._mark_missing(factors, present)
        if not present.any():
            raise ValueError(
                f"None of data's {frame.rows:,} rows is complete in the variables of {formula!r}."
            )
        for text, value in factors.items():
            if is_categorical(value):
                self.levels[text] = value.__wrapped__[present].remove_unused_categories().categories.tolist()
        X, terms_out = self._matrix(factors, frame.rows)
        return self, X, terms_out, blocks(y.__wrapped__)[0].ravel(), response[0]

    def encode(self, new: Any, context: Mapping[str, Any] | None) -> tuple[Floats, Frame]:
        """Return the design for new rows, with NaN in those that have a missing value."""
        frame = read_frame(new, "new")
        factors = {}
        for part in self._parts():
            if context is None and not (self.trusted or analyse(part[0], part[1] == "lookup").harmless):
                raise ValueError(
                    f"The stored formula's {part[0]!r} could run any code. To trust it, pass context={{}}."
                )
            text, value = part[0], self._evaluate(part, frame, {}, "new", context)
            if is_categorical(value):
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
                names[identifier] = value if np.ndim(value) > 1 else as_column(value, name, as_levels)
            elif name not in self.columns:
                names[identifier] = self._resolve(name, context, argument, False)
            elif name in map(str, frame.names):
                names[identifier] = read_column(frame, name, as_levels)
            else:
                raise ValueError(f"{argument} has no column {name!r}, which the formula needs.")
        try:
            with np.errstate(all="ignore"):
                value = stateful_eval(expression.code, names, None, self.states.setdefault(text, {}), None)
        except Exception as error:
            raise ValueError(
                f"Cannot evaluate {text!r} on {argument}: {type(error).__name__}: {error}"
            ) from error
        return classify(text, value, frame.rows, text in self.levels)

    @staticmethod
    def _mark_missing(factors: Mapping[str, Any], present: Mask) -> None:
        for value in factors.values():
            if is_categorical(value):
                present &= value.__wrapped__.codes >= 0
                continue
            for block in blocks(value.__wrapped__):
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
                widths[text] = sum(math.prod(block.shape[1:]) for block in blocks(value.__wrapped__))
        width = sum(math.prod(widths[text] for text, way in term if way != "literal") for term in self.terms)
        try:
            check_width(width)
            if width * rows > MAX_CELLS:
                raise ValueError(f"It would hold {width * rows:,} numbers; the limit is {MAX_CELLS:,}.")
        except ValueError as error:
            raise ValueError(
                f"The design is too large, mostly for {max(widths, key=widths.__getitem__)!r}. {error}"
            ) from None
        terms = [Term([_factor(text, way) for text, way in term]) for term in self.terms]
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


def _factor(text: str, way: str) -> Factor:
    """Return a factor that is only looked up. Brackets keep the constant 1 apart from a column "1"."""
    return Factor(f"({text})", eval_method=way) if way == "literal" else Factor(text, eval_method="lookup")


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
