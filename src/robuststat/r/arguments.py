"""Turns what R sent into Python objects, and makes the call."""

import threading
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np

import robuststat
from robuststat._core.plugin import read_only
from robuststat.r.memory import borrow
from robuststat.r.operations import OPERATIONS
from robuststat.r.results import export


class CallbackError(BaseException):
    """An R function signalled a condition, which R will signal again. No ``except Exception`` stops it."""


class RFunction:
    """An R function, wrapped on the R side so that no condition unwinds through Python."""

    def __init__(self, wrapper: Callable[[Any, Any], Any], name: str) -> None:
        self._wrapper, self.__name__ = wrapper, name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError("An R function can only be called from the main thread.")
        reply = self._wrapper(export(args), export(kwargs))
        if "value" not in reply:
            raise CallbackError
        return np.array(reply["value"])  # a copy, because R is free to collect its own

    def __deepcopy__(self, memo: dict[int, Any]) -> "RFunction":
        return self


def evaluate(name: str, arguments: dict[str, Any]) -> Any:
    """Call `name` with the arguments, or return it if it cannot be called.

    `name` is an entry of `OPERATIONS` or a public name such as "weights.get"; with the argument ".self",
    it is a method or an attribute of that object. ".args" holds positional arguments.

    At any depth, a dictionary with the key ".call" is a recipe, which is evaluated in the same way; one with
    ".borrow" is a large array in R's memory; and one with ".function" is an R function.
    """
    options = {key: _decode(value) for key, value in arguments.items() if key != ".call"}
    target = _attribute(options.pop(".self"), name) if ".self" in options else _public(name)
    positional = options.pop(".args", ())
    return target(*positional, **options) if callable(target) else target


@cache
def _public(name: str) -> Any:
    return OPERATIONS.get(name) or reduce(_attribute, name.split("."), robuststat)


def _attribute(owner: Any, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"{name!r} is not a public name.")
    return getattr(owner, name)


def _decode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return read_only(value)
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if ".call" in value:
        return evaluate(value[".call"], value)
    if ".borrow" in value:
        return borrow(value[".borrow"], tuple(map(int, value["shape"])))
    if ".function" in value:
        return RFunction(value[".function"], value["name"])
    return {key: _decode(item) for key, item in value.items()}
