"""Completeness of the metadata that migrations, backups and erasure rely on."""

import ast
from pathlib import Path

from app.operations import all_tables

APP_DIRECTORY = Path(all_tables.__file__).parents[1]


def has_table_definition(path):
    return any(
        isinstance(node, ast.Call)
        and ast.unparse(node.func).rpartition(".")[2] == "Table"
        and "metadata" in map(ast.unparse, node.args)
        for node in ast.walk(ast.parse(path.read_text()))
    )


def test_all_tables_imports_every_module_that_defines_a_table():
    expected = {
        ".".join(path.relative_to(APP_DIRECTORY.parent).with_suffix("").parts)
        for path in APP_DIRECTORY.rglob("*.py")
        if has_table_definition(path)
    }
    statements = ast.parse(Path(all_tables.__file__).read_text()).body
    imported = {node.names[0].name for node in statements if isinstance(node, ast.Import)}
    assert imported == expected
