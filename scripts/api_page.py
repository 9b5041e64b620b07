"""A MkDocs hook that lists every public name on the API page, so that none can be forgotten."""

import inspect
from typing import Any

import robuststat

SECTIONS = {"summary": "Summaries", "inference": "Linear models", "regression": "Estimators and model choice"}


def _by_hand(name: str, value: Any, level: int) -> str:
    """Describe what exists only at run time, where mkdocstrings reads the source."""
    signature = ""
    if callable(value):
        parameters = inspect.signature(value).parameters.values()
        signature = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    return f"{'#' * level} `{name}{signature}`\n\n{inspect.getdoc(value)}\n"


def _entry(name: str, value: Any) -> str:
    if inspect.ismethod(value):
        return _by_hand(name, value, 3)
    ours = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith("robuststat")]
    members = {key: item for kind in ours[::-1] for key, item in vars(kind).items() if key[0] != "_"}
    fields = [key for key, item in members.items() if isinstance(item, property) and not item.fget.__doc__]
    options = f"heading_level: 3, inherited_members: {sorted(members.keys() - fields)}"
    made = [_by_hand(key, members[key], 4) for key in fields if members[key].__doc__]
    return "\n".join([f"::: {value.__module__}.{value.__qualname__}\n    options: {{{options}}}\n", *made])


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Append a section for each layer and each submodule, with its functions and then its classes."""
    if page.file.src_uri != "api.md":
        return markdown
    sections: dict[str, dict[str, Any]] = {title: {} for title in SECTIONS.values()}
    for name in robuststat.__all__:
        if not inspect.ismodule(value := getattr(robuststat, name)):
            sections[SECTIONS[value.__module__.split(".")[1]]][name] = value
            continue
        own = [key for key, item in vars(value).items() if getattr(item, "__module__", "") == value.__name__]
        public = [key for key in getattr(value, "__all__", own) if key[0] != "_"]
        sections[f"rs.{name}"] = {key: item for key in public if callable(item := getattr(value, key))}
    parts = [markdown]
    for title, values in sections.items():
        names = sorted(values, key=lambda name: (name[0].isupper(), name))
        parts += [f"## {title}\n", *(_entry(name, values[name]) for name in names)]
    return "\n".join(parts)
