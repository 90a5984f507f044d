"""Errors are data, which Python and the command line each word for themselves."""

import ast
import pickle
import re
from contextvars import copy_context
from pathlib import Path

import pandas as pd
import pytest

import tailwright as tw
from tailwright.cli import _parser
from tailwright.errors import COMMAND_OPTIONS, DataError, Option, worded
from tailwright.naming import name_rows

PACKAGE = Path(tw.__file__).parent


def in_command(options, text):
    def word():
        COMMAND_OPTIONS.set(options)
        return worded(text)

    return copy_context().run(word)


def test_an_error_keeps_its_place_and_option_through_nesting_and_workers():
    where = name_rows(pd.DataFrame(index=[7, 8, 9]), [0, 2])
    inner = DataError(t"{'a b'!r} is ambiguous at {where}. Give {Option('decimal', ',')}.")
    error = pickle.loads(pickle.dumps(DataError(t"{1200:,} groups failed. {inner}")))
    assert str(error) == """1,200 groups failed. 'a b' is ambiguous at rows 7, 9. Give decimal=","."""
    assert (error.place.rows, error.option.name) == ((7, 9), "decimal")
    assert in_command({"decimal"}, error.problem).endswith('Give --decimal ",".')
    assert in_command({"sheet"}, error.problem) == str(error)


def test_a_users_text_is_never_taken_for_an_option():
    cell = "see decimal=3"
    assert in_command({"decimal"}, DataError(t"The cell says {cell}.").problem) == f"The cell says {cell}."


def spelt_out_options(tree, names):
    """Text that spells an option as Python does, outside docstrings and errors that only Python can meet."""
    allowed = set()
    for node in ast.walk(tree):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        called = getattr(getattr(node, "func", None), "id", "")
        if is_docstring or called in ("ValueError", "TypeError", "Option"):
            allowed.update(ast.walk(node))
    pattern = re.compile(rf"(^|[ (])({'|'.join(names)})=")
    texts = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in allowed)
    return [node.lineno for node in texts if isinstance(node.value, str) and pattern.search(node.value)]


@pytest.mark.parametrize("package", ["analyses", "data", "fitting", "inference", "models", "naming.py"])
def test_options_that_commands_have_are_written_as_data(package):
    [commands] = [action.choices for action in _parser()._actions if action.dest == "command"]
    names = {action.dest for command in commands.values() for action in command._actions}
    names.remove("sigma")  # also a parameter of the priors that models print
    paths = [PACKAGE / package] if package.endswith(".py") else (PACKAGE / package).rglob("*.py")
    found = {str(p.relative_to(PACKAGE)): spelt_out_options(ast.parse(p.read_text()), names) for p in paths}
    assert {path: lines for path, lines in found.items() if lines} == {}
