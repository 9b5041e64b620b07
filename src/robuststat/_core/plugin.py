"""What every kind of plugin is: a function with a name and fixed parameters."""

import inspect
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np


class Plugin:
    """An immutable function with a name and parameters."""

    kind: ClassVar[str]
    function: Any
    name: str
    _params: dict[str, Any]

    def __init__(self, function: Any, name: str | None, params: dict[str, Any] | None) -> None:
        params = {key: _frozen(value) for key, value in (params or {}).items()}
        name = name or getattr(function, "__name__", type(function).__name__)
        vars(self).update(function=function, name=name, _params=params)

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that were given, as `get` takes them."""
        return dict(self._params)

    def _recipe(self) -> dict[str, Any]:
        """Return the constructor's arguments, in its order."""
        return {"function": self.function, "name": self.name, "params": self._params}

    def _changed(self, **changes: Any) -> Self:
        return type(self)(**self._recipe() | changes)

    def with_params(self, **params: Any) -> Self:
        """Return a copy with these parameters changed."""
        return self._changed(params=self._params | params) if params else self

    def renamed(self, name: str) -> Self:
        """Return a copy under another name."""
        return self._changed(name=name)

    def _check_call(self, function: Any, arguments: tuple[str, ...], options: dict[str, Any]) -> None:
        """Refuse a function that could never be called with these arguments and options."""
        if not callable(function) or isinstance(function, type):
            raise TypeError(
                f"A {self.kind} must be a name, a function or a callable object, got {function!r}."
            )
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):  # a compiled function may not say what it takes
            return
        try:
            signature.bind_partial(*arguments, **options)
        except TypeError as error:
            takes = ", ".join(signature.parameters) or "nothing"
            call = ", ".join([*arguments, *(f"{key}=..." for key in options)])
            raise TypeError(f"{self._title} takes ({takes}), not ({call}): {error}.") from None

    @property
    def _title(self) -> str:
        return f"The {self.kind} {self.name!r}"

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {self.kind} is immutable; use with_params.")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._recipe().values())

    def __repr__(self) -> str:
        params = "".join(f", {key}={value!r}" for key, value in self._params.items())
        return f"{type(self).__name__}({self.name!r}{params})"


def _frozen(value: Any) -> Any:
    """Detach a parameter from the caller's array or list."""
    if isinstance(value, list):
        return [_frozen(item) for item in value]
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value


def read_only(array: Any) -> Any:
    """Return a view that a plugin cannot write through."""
    view = array.view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True)
class Failure:
    """A property that a plugin lacks, and the input that shows it."""

    property: str
    witness: Any
    detail: str


@dataclass(frozen=True)
class Report:
    """What `check` found. It is true if nothing failed."""

    name: str
    failures: tuple[Failure, ...]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        lines = [f"{self.name!r} fails {failure.property}: {failure.detail}" for failure in self.failures]
        return "\n".join(lines) or f"{self.name!r} passes every check."
