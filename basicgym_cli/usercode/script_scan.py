"""What a Python file imports, names, reads and writes, as far as its syntax shows."""

import ast
import importlib.util
import re
from collections.abc import Iterator
from contextlib import suppress


def imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")):
            with suppress(ImportError):
                parent = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield from (f"{parent}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and _function_name(node) in ("import_module", "__import__"):
            yield from _constants(node)[:1]


def short_strings(tree: ast.AST) -> set[str]:
    """Those that could name a file or a folder, less the ones in calls that write."""
    written = {id(part) for call in ast.walk(tree) if writes(call) for part in ast.walk(call)}
    nodes = (node for node in ast.walk(tree) if id(node) not in written)
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {v for v in values if isinstance(v, str) and re.fullmatch(r"[^\n\0]{1,200}", v)}


def _function_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def _constants(call: ast.Call) -> list[str]:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    return [str(argument.value) for argument in arguments if isinstance(argument, ast.Constant)]


def writes(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if _function_name(node) == "open":
        return any(re.fullmatch("[wax][bt+]*", mode) for mode in _constants(node))
    return _function_name(node).startswith(("write", "save", "to_csv", "touch"))


def reads(node: ast.AST) -> bool:
    readers = ("open", "read", "load", "genfromtxt", "fromfile")
    is_call = isinstance(node, ast.Call) and _function_name(node).startswith(readers)
    return is_call and not writes(node)
