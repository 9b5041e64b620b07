import ast
from pathlib import Path

import pytest

import robuststat as rs
from tests.interpreter import run

NAMES = {"mean", "var", "std", "median", "mad", "describe", "clean", "outliers", "Summary"}
NAMES |= {"ImpactClipping", "MadRemoval", "Winsorize"}


def test_public_names_are_listed_and_documented():
    assert NAMES <= set(rs.__all__) <= set(dir(rs))
    assert [name for name in NAMES if not getattr(rs, name).__doc__] == []


def test_the_stub_declares_every_public_name():
    stub = ast.parse(Path(rs.__file__).with_suffix(".pyi").read_text())
    imported = {node.asname or node.name for node in ast.walk(stub) if isinstance(node, ast.alias)}
    assert {name for name in rs.__all__ if not name.startswith("__")} <= imported


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="maen"):
        _ = rs.maen


def test_heavy_libraries_load_only_when_needed():
    printed = run("""
        import sys
        import robuststat as rs
        print("numpy" in sys.modules)
        for rule in ("impact", "mad", "winsorize", None):
            rs.mean([1, 2, 3, 4, 100], rule=rule)
        print([name for name in ("scipy.stats", "sklearn", "pandas", "polars") if name in sys.modules])
    """)
    assert printed.splitlines() == ["False", "[]"]
