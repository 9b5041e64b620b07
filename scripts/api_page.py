"""A MkDocs hook that lists every public name on the API page, so that none can be forgotten."""

from types import ModuleType
from typing import Any

import robuststat


def _entry(value: Any, level: int) -> str:
    return f"::: {value.__module__}.{value.__qualname__}\n    options:\n      heading_level: {level}\n"


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Append an entry for each function and class, and a section for each submodule."""
    if page.file.src_uri != "api.md":
        return markdown
    values = {name: getattr(robuststat, name) for name in robuststat.__all__}
    modules = {name: value for name, value in values.items() if isinstance(value, ModuleType)}
    parts = [markdown, *(_entry(value, 2) for name, value in values.items() if name not in modules)]
    for name, module in modules.items():
        public = getattr(module, "__all__", [item for item in vars(module) if not item.startswith("_")])
        members = [getattr(module, item) for item in public]
        parts.append(f"## {name}\n\n{module.__doc__.splitlines()[0]}\n")
        parts += [
            _entry(item, 3)
            for item in members
            if getattr(item, "__module__", "").startswith(module.__name__) and callable(item)
        ]
    return "\n".join(parts)
