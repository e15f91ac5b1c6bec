"""Cutting a patch's own tests out of the corpus, with just the code that they use."""

import ast
from collections.abc import Iterator
from pathlib import Path

from .files import read_text

Definition = ast.FunctionDef | ast.ClassDef
Import = ast.Import | ast.ImportFrom


def extract(source: str, tests: set[str]) -> str:
    """The source without the other tests, and without what only they used."""
    body = ast.parse(source).body
    used = tests | {"pytestmark", "annotations"}
    kept: set[ast.stmt] = set()
    while new := [node for node in body if node not in kept and is_needed(node, used)]:
        kept.update(new)
        used.update(name for node in new for name in names_in(node))
    lines, pieces, end = source.splitlines(keepends=True), [], 0
    gap = False  # whether an empty line went with the statements that were just left out
    for node in body:
        start, end = end, node.end_lineno or node.lineno  # with the comments and gap above it
        text = lines[start:end]
        if node not in kept:
            gap |= text[:1] == ["\n"]
            continue
        if isinstance(node, Import) and not used.issuperset(defined(node)):
            node.names = [alias for alias in node.names if bound(alias) in used]
            text = [*lines[start : node.lineno - 1], ast.unparse(node) + "\n"]
        pieces += ["\n"] * (gap and text[:1] != ["\n"]) + text
        gap = False
    return "".join(pieces).lstrip("\n")


def is_needed(node: ast.stmt, used: set[str]) -> bool:
    is_test = isinstance(node, Definition) and node.name.lower().startswith("test")
    may_register = isinstance(node, Definition) and bool(node.decorator_list) and not is_test
    return may_register or not defined(node) or not used.isdisjoint(defined(node))


def defined(node: ast.stmt) -> list[str]:
    """The names that a statement binds, if that is all that it does."""
    if isinstance(node, Definition):
        return [node.name]
    if isinstance(node, Import):
        return [bound(alias) for alias in node.names]
    if isinstance(node, ast.Assign) and len(node.targets) == 1:
        return [target.id for target in node.targets if isinstance(target, ast.Name)]
    return []


def bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def names_in(node: ast.stmt) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            yield each.id
        elif isinstance(each, ast.arg):  # a fixture
            yield each.arg


def helpers(corpus: Path, path: Path, source: str) -> list[Path]:
    """The corpus's files that this source imports, directly or not, with their packages'."""
    found: dict[Path, None] = {}
    for importer, text in (queue := [(path, source)]):
        files = [each / "__init__.py" for each in importer.parents if each.is_relative_to(corpus)]
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = importer.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                for module in (base, *(base / alias.name for alias in node.names)):
                    files += [module.with_suffix(".py"), module / "__init__.py"]
        for file in files:
            if file not in found and file.is_file():
                found[file] = None
                queue.append((file, read_text(file)))
    return sorted(found)
