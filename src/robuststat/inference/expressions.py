"""Reads a formula: its terms, the names that they use, and whether a stored one is harmless."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache
from keyword import iskeyword
from typing import Any

import numpy as np
from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

Part = tuple[str, str]  # a factor's text, and formulaic's way to evaluate it: lookup, python or literal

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


class _Aliases:
    """Plain identifiers that stand for names in backticks while a parser looks at them."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self._aliases: dict[str, str] = {}

    def of(self, name: str) -> str:
        if name.isidentifier() and name.isascii() and not iskeyword(name):
            return name
        alias = self._aliases.setdefault(name, f"_quoted{len(self._aliases)}_")
        self.names[alias] = name
        return alias

    def hide(self, text: str) -> str:
        return _QUOTED.sub(lambda match: match[1] or self.of(match[2]), text)

    def restore(self, text: str, way: str) -> Part:
        if way == "lookup":
            return self.names.get(text, text), way
        return re.sub(r"_quoted\d+_", lambda match: f"`{self.names[match[0]]}`", text), way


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
    aliases = _Aliases()
    tree = ast.parse(aliases.hide(text).strip(), mode="eval")
    bound = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    bound |= {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    renamer = _Renamer(aliases.names, bound)
    tree = renamer.visit(tree)
    values = {identifier: name for name, identifier in renamer.identifiers.items()}
    harmless = all(map(_is_harmless, ast.walk(tree)))
    return Expression(ast.unparse(tree), values, frozenset(renamer.functions), harmless)


def parse(formula: str, columns: list[str]) -> tuple[Part, list[list[Part]]]:
    """Return the response and the terms. A dot stands for the other `columns`."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', got {type(formula).__name__}.")
    aliases = _Aliases()
    available = {"__formulaic_variables_available__": list(map(aliases.of, columns))}
    try:
        parsed = Formula.from_spec(aliases.hide(formula), context=available)
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"formula {formula!r} cannot be read: {error}") from None
    sides: list[Any] = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, SimpleFormula) for side in sides):
        raise ValueError(f"formula must have the form 'response ~ terms', got {formula!r}.")
    left, right = (
        [[aliases.restore(f.expr, f.eval_method.value) for f in term.factors] for term in side]
        for side in sides
    )
    if len(left) != 1 or len(left[0]) != 1 or left[0][0][1] == "literal":
        raise ValueError(f"formula must have one response, got {formula!r}; write I(a + b), or use fit_many.")
    return left[0][0], right
