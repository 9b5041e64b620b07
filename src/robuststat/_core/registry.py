"""Finds plugins by name: those registered in this process, then those of installed packages."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from robuststat._core.caller import warn
from robuststat._core.plugin import Plugin

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

P = TypeVar("P", bound=Plugin)


class PluginError(ValueError):
    """An installed plugin cannot be loaded, or several claim one name."""


class PluginWarning(UserWarning):
    """An installed plugin was left out."""


class Registry(Generic[P]):
    """The plugins of one kind. Entry points load one at a time, so a bad one harms no other."""

    def __init__(self, plugin_type: type[P], argument: str, group: str) -> None:
        self._type, self._argument, self._group = plugin_type, argument, group
        self._plugins: dict[str, P] = {}
        self._loaded: set[tuple[str, str]] = set()

    def register(self, name: str, plugin: Any = None, *, replace: bool = False) -> Any:
        """Give a plugin a name, directly or as a decorator, and return it unchanged.

        A name that is taken is refused, unless `replace` is true or the same function is being
        defined again, as when a notebook's cell is rerun.
        """
        if not isinstance(name, str) or not name:
            raise TypeError(f"name must be a non-empty string, as in @register('mine'), got {name!r}.")
        if plugin is None:
            return lambda plugin: self.register(name, plugin, replace=replace)
        new, old = self._adopt(name, plugin), self._plugins.get(name)
        if old is not None and not replace and not _redefines(new, old):
            raise PluginError(
                f"The {self._type.kind} {name!r} is already registered; "
                "choose another name, or pass replace=True."
            )
        self._plugins[name] = new
        return plugin

    def get(self, name: str, /, **params: Any) -> P:
        """Return the plugin of this name, with these parameters."""
        if not isinstance(name, str):
            raise TypeError(f"name must be a string, got {name!r}.")
        if name not in self._plugins:
            installed = self._installed()
            if name not in installed:
                choices = ", ".join(map(repr, sorted({*self._plugins, *installed})))
                raise ValueError(
                    f"Unknown {self._argument} {name!r}; choose from {choices}, or register your own."
                )
            self._load(name, installed[name])
        return self._plugins[name].with_params(**params)

    def available(self) -> list[str]:
        """List the names that work. Each broken or clashing installed plugin gives a warning."""
        for name, entries in self._installed().items():
            try:
                self._load(name, entries)
            except PluginError as error:
                warn(str(error), PluginWarning)
        return sorted(self._plugins)

    def _adopt(self, name: str, plugin: Any) -> P:
        return plugin.renamed(name) if isinstance(plugin, self._type) else self._type(plugin, name, None)

    def _installed(self) -> dict[str, list["EntryPoint"]]:
        from importlib.metadata import entry_points

        found: dict[str, dict[str, EntryPoint]] = {}
        for entry in entry_points(group=self._group):
            found.setdefault(entry.name, {})[entry.value] = entry
        return {name: list(entries.values()) for name, entries in found.items()}

    def _load(self, name: str, entries: list["EntryPoint"]) -> None:
        title, entry = f"The {self._type.kind} {name!r}", entries[0]
        origins = " and ".join(f"{e.dist.name if e.dist else 'a package'} ({e.value})" for e in entries)
        if len(entries) > 1:
            raise PluginError(f"{title} is claimed by {origins}, so none of them is used; uninstall one.")
        if (name, entry.value) in self._loaded:
            return
        try:
            plugin = self._adopt(name, entry.load())
        except (Exception, SystemExit) as error:
            raise PluginError(f"{title} of {origins} is broken: {type(error).__name__}: {error}") from error
        # Its module may have registered it while loading.
        if self._plugins.setdefault(name, plugin).function is not plugin.function:
            raise PluginError(f"{title} of {origins} is ignored, because that name is already registered.")
        self._loaded.add((name, entry.value))


def _redefines(new: Plugin, old: Plugin) -> bool:
    if new.params or old.params:
        return False
    if new.function is old.function:
        return True
    places = [[getattr(p.function, key, None) for key in ("__module__", "__qualname__")] for p in (new, old)]
    return places[0] == places[1] and places[0][1] is not None and "<lambda>" not in places[0][1]
