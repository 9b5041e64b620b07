"""Fits as plain data: a versioned dictionary of arrays, numbers, strings, lists and dictionaries."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from robuststat._core.plugin import Plugin

FORMAT = "robuststat.fit"
VERSION = 1
# A state names its kind, and only these can be made from one.
_MODULES = {
    "StabilizedRidge": "regression.ridge",
    "GeneralizedRidge": "regression.ridge",
    "StabilizedElasticNet": "regression.sparse.elastic_net",
    "SubsetSelection": "regression.sparse.subsets",
    "StabilizedKernelRidge": "regression.kernel.estimator",
    "ImpatientClassifier": "regression.impatient.estimators",
    "ImpatientRegressor": "regression.impatient.estimators",
    "StructuralRiskMinimizer": "regression.selection.minimizer",
    "LinearFit": "inference.result",
}


def new_state(kind: str, **content: Any) -> dict[str, Any]:
    """Wrap a fit's content with what identifies the format."""
    return {"format": FORMAT, "version": VERSION, "kind": kind, **content}


def _plain(value: Any) -> Any:
    """Return a copy that holds only plain data. Code is recorded by its name alone."""
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind in "OU" else value.copy()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Plugin):
        return {"plugin": value.name, "kind": value.kind, "params": _plain(value.params)}
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value))
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _revived(value: Any) -> Any:
    """Return a parameter, with a plugin looked up again if it is still registered."""
    if not (isinstance(value, Mapping) and "plugin" in value):
        return value
    catalog = import_module("robuststat.penalties" if value["kind"] == "penalty" else "robuststat.weights")
    try:
        return catalog.get(value["plugin"], **(value["params"] or {}))
    except (TypeError, ValueError):
        return f"<{value['plugin']}>"


class Stateful:
    """Gives a scikit-learn estimator `to_state`."""

    def to_state(self) -> dict[str, Any]:
        """Return the fit as a versioned dictionary that `robuststat.from_state` reads in every later release.

        It holds no code: a callable or a splitter among the parameters is recorded by name, so such a
        model predicts as before but must be given that parameter again to be refitted.
        """
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_") and name[0] != "_"}
        if not fitted:
            from sklearn.exceptions import NotFittedError  # slow to import

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__name__ in _MODULES)
        params = {name: getattr(self, name) for name in _class(kind)().get_params(deep=False)}
        return new_state(kind, params=_plain(params), fitted=_plain(fitted))

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Any:
        model = cls(**{name: _revived(value) for name, value in state["params"].items()})
        for name, value in state["fitted"].items():
            if name.startswith("_") or not name.endswith("_"):
                raise ValueError(f"{name!r} is no fitted attribute")
            setattr(model, name, _as_attribute(name, value))
        if "n_features_in_" not in state["fitted"]:
            raise KeyError("n_features_in_")
        return model


def _as_attribute(name: str, value: Any) -> Any:
    """Restore arrays that travelled as lists, as they do through JSON."""
    if name == "feature_names_in_":
        return np.array(value, object).reshape(-1)
    if not isinstance(value, list | np.ndarray):
        return value
    ragged = isinstance(value, list) and len({np.shape(item) for item in value}) > 1
    return [np.array(item) for item in value] if ragged else np.array(value)


def _class(kind: str) -> Any:
    return getattr(import_module(f"robuststat.{_MODULES[kind]}"), kind)


def from_state(state: Mapping[str, Any]) -> Any:
    """Rebuild a fit from what its ``to_state()`` returned. Arrays may have become nested lists.

    Examples
    --------
    >>> import robuststat as rs
    >>> state = rs.GeneralizedRidge(0).fit([[0], [1], [2]], [1, 3, 5]).to_state()
    >>> from_state(state).predict([[10]]).round(9)
    array([21.])
    """
    if not isinstance(state, Mapping) or state.get("format") != FORMAT:
        raise ValueError("state is not a saved robuststat fit: it must be the dictionary from to_state().")
    if state.get("version") != VERSION:
        raise ValueError(
            f"state has format version {state.get('version')!r}, but this release reads up to {VERSION}; "
            "upgrade robuststat."
        )
    if str(state.get("kind")) not in _MODULES:
        raise ValueError(f"state holds a fit of the unknown kind {state.get('kind')!r}; upgrade robuststat.")
    try:
        return _class(state["kind"])._from_state(state)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"state is damaged: {type(error).__name__}: {error}") from error
