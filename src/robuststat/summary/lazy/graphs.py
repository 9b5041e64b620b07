"""Builds Dask graphs whose later passes over the source run only if they turn out to be needed."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import dask.core
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.optimization import cull
from dask.task_spec import Alias, DataNode, Task, TaskRef
from dask.utils import key_split

Key: TypeAlias = Any
FAN_IN = 4  # results that one task merges


@dataclass(frozen=True, eq=False)
class _Copy:
    """One of the source's tasks, which runs again only if its gate is open."""

    key: Key
    task: Any
    inputs: tuple[Key, ...]

    def __call__(self, gate: bool, *values: Any) -> Any:
        if not gate:
            return None
        given = {key: DataNode(key, value) for key, value in zip(self.inputs, values, strict=True)}
        return dask.core.get(given | {self.key: self.task}, [self.key])[0]


def aligned(value: Any) -> Any:
    """Return a value with an array as the kernels need it. One off the network may start at any byte."""
    return np.require(value, requirements=["C", "A"]) if isinstance(value, np.ndarray) else value


def _open(_: Any) -> bool:
    return True


class Graph:
    """A growing set of tasks."""

    def __init__(self) -> None:
        self.tasks: dict[Key, Any] = {}
        self._token, self._steps = uuid.uuid4().hex, 0

    def name(self, label: str) -> str:
        """Return a new name for a step. The scheduler tells steps apart by their names."""
        self._steps += 1
        return f"robuststat-{label}-{self._token}{self._steps:x}"

    def include(self, collection: Any) -> Any:
        """Add a Dask collection, and return the keys of its blocks: nested as an array's are."""
        if not hasattr(collection, "chunks"):
            collection = collection.optimize()
        self.tasks.update(collection.__dask_graph__())
        return collection.__dask_keys__()

    def add(self, key: Key, function: Callable[..., Any], *inputs: Key) -> Key:
        """Add one task on the results of others."""
        self.tasks[key] = Task(key, function, *map(TaskRef, inputs))
        return key

    def one(self, label: str, function: Callable[..., Any], *inputs: Key) -> Key:
        """Add a step of one task."""
        return self.add(self.name(label), function, *inputs)

    def each(self, label: str, function: Callable[..., Any], inputs: Sequence[Sequence[Key]]) -> list[Key]:
        """Add a step with a task for each list of inputs."""
        name = self.name(label)
        return [self.add((name, i), function, *keys) for i, keys in enumerate(inputs)]

    def level(self, function: Callable[..., Any], keys: Sequence[Key]) -> list[Key]:
        """Merge neighbours."""
        return self.each("merge", function, [keys[i : i + FAN_IN] for i in range(0, len(keys), FAN_IN)])

    def tree(self, function: Callable[..., Any], keys: Sequence[Key]) -> Key:
        """Merge all, in an order that does not depend on which worker finishes first."""
        while len(keys) > 1:
            keys = self.level(function, keys)
        return keys[0]

    def again(self, blocks: Sequence[Sequence[Key]], gate: Key) -> list[list[Key]]:
        """Return keys that make these blocks anew once `gate` is known, or give None if it is False.

        Dask would otherwise hold every block from one pass to the next. What is stored already, and the
        output of a shuffle, which cannot run twice, is used as it is.
        """
        names: dict[Any, str] = {}
        copies: dict[Key, Key] = {}
        inputs: dict[Key, tuple[Key, ...]] = {}
        pending = [key for block in blocks for key in block]
        while pending:
            if (key := pending.pop()) in copies:
                continue
            task, copies[key] = self.tasks.get(key), key
            needs = tuple(dask.core.get_dependencies(self.tasks, key) - {key}) if key in self.tasks else ()
            stored = not needs and (
                isinstance(task, DataNode | Alias | TaskRef) or not dask.core.istask(task)
            )
            if not stored and not any("shuffle-barrier" in str(need) for need in needs):
                step = key[0] if isinstance(key, tuple) else key_split(key)
                if step not in names:
                    names[step] = self.name("reread")
                copies[key], inputs[key] = (names[step], len(copies)), needs
                pending += needs
        for key, needs in inputs.items():
            self.add(copies[key], _Copy(key, self.tasks[key], needs), gate, *(copies[need] for need in needs))
        return [[copies[key] for key in block] for block in blocks]

    def after(self, blocks: Sequence[Sequence[Key]], result: Key) -> list[list[Key]]:
        """Return keys that make these blocks anew once a result is there."""
        return self.again(blocks, self.one("gate", _open, result))

    def compute(self, keys: Sequence[Key]) -> list[Any]:
        """Return some results, from the scheduler that is in force."""
        needed = cull(self.tasks, list(keys))[0]
        return list((get_scheduler() or dask.threaded.get)(needed, list(keys)))

    def delayed(self, key: Key) -> Delayed:
        """Return one result as a Dask collection."""
        return Delayed(key, self.tasks)
