"""The Python expressions inside a formula: which names they use, and whether a stored one is harmless."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
SAFE_BUILTINS = frozenset(
    {"abs", "bool", "float", "int", "len", "list", "max", "min", "range", "round", "str"}
)
_SAFE_ATTRIBUTES = frozenset(
    {name for name, value in vars(np).items() if isinstance(value, np.ufunc)}
    | {"pi", "e", "inf", "nan", "where", "clip", "round", "mean", "median", "std", "min", "max", "digitize"}
    | {"abs", "astype", "between", "diff", "fillna", "isin", "isna", "notna", "shift", "sum"}
    | {"dt", "year", "quarter", "month", "day", "dayofweek", "dayofyear", "hour"}
    | {"treatment", "SAS", "helmert", "poly", "custom"}
)
_SAFE_NODES = (
    ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.Name, ast.Load, ast.List,
    ast.Tuple, ast.Dict, ast.Subscript, ast.Slice, ast.operator, ast.unaryop, ast.cmpop,
)  # fmt: skip


@dataclass(frozen=True)
class Expression:
    """Valid Python, with the name in the data or the scope for each identifier that it uses."""

    code: str
    values: dict[str, str]
    functions: frozenset[str]
    harmless: bool  # it only does arithmetic, and calls what it is given by name


def _is_harmless(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in _SAFE_ATTRIBUTES
    if isinstance(node, ast.Constant):  # formulaic pastes a call's text into a string literal
        return not re.search(r"""["'\\]""", repr(node.value).removeprefix("'").removesuffix("'"))
    return isinstance(node, _SAFE_NODES)


class _Renamer(ast.NodeTransformer):
    """Gives every value an identifier of its own, so that a column may be called "class", "a b" or "C"."""

    def __init__(self, quoted: dict[str, str], bound: set[str]) -> None:
        self.quoted, self.bound = quoted, bound
        self.identifiers: dict[str, str] = {}
        self.functions: set[str] = set()

    def _value(self, name: str) -> ast.Name:
        return ast.Name(self.identifiers.setdefault(name, f"_value{len(self.identifiers)}"), ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return node if node.id in self.bound else self._value(self.quoted.get(node.id, node.id))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id not in self.bound:
            if node.func.id == "Q" and node.args and isinstance(node.args[0], ast.Constant):
                return self._value(str(node.args[0].value))
            self.functions.add(node.func.id)
        else:
            node.func = self.visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node


@lru_cache(256)
def analyse(text: str, is_name: bool) -> Expression:
    """Parse one factor of a formula, without evaluating anything."""
    if is_name:
        return Expression("_value0", {"_value0": text}, frozenset(), True)
    quoted: dict[str, str] = {}

    def unquote(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        quoted[name := f"_quoted{len(quoted)}"] = match[2]
        return name

    tree = ast.parse(_QUOTED.sub(unquote, text).strip(), mode="eval")
    bound = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    bound |= {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    renamer = _Renamer(quoted, bound)
    tree = renamer.visit(tree)
    values = {identifier: name for name, identifier in renamer.identifiers.items()}
    harmless = all(map(_is_harmless, ast.walk(tree)))
    return Expression(ast.unparse(tree), values, frozenset(renamer.functions), harmless)
