"""What `make lint` asks of the patches and the cases."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import corpus, environments
from .corpus import Case
from .files import read_text
from .patch import Patch
from .project import Project
from .upstream import Upstream
from .upstream_tests import defined

# Each trailer's allowed values, and how many of it a patch has at the least and the most.
TRAILERS = {
    "Name": (r"[a-z0-9]+(-[a-z0-9]+)*", 1, 1),
    "Bug": (r"none|https?://\S+", 1, None),
    "Forwarded": (r"no|https://\S+", 1, 1),
    "Upstream-Status": (r"Pending|Inactive-Upstream", 1, 1),
    "Test": (r"regression/\S+\.py::\w+", 1, None),
    "Needs": (r"\S+", 0, None),
    "Module": (r"\S+ -> \S+", 0, None),
}


def faults(project: Project, upstreams: Sequence[Upstream]) -> Iterator[str]:
    cases = corpus.load_cases(project)
    for upstream in upstreams:
        yield from (f"{upstream.name}: {fault}" for fault in series_faults(upstream))
        for patch in upstream.patches:
            found = [*trailer_faults(patch), *reference_faults(upstream, patch, cases)]
            yield from (f"{upstream.name}/{patch.filename}: {fault}" for fault in found)
    patches = {f"{each.name}/{patch.name}" for each in upstreams for patch in each.patches}
    for case in cases:
        found = list(case_faults(project, case, patches))
        yield from (f"regression/{case.suite}/cases.toml: {fault}" for fault in found)
    known = environments.load(project)
    for path in sorted(project.corpus.glob("**/test_*.py")):
        if not any(each.runs(str(path.relative_to(project.corpus))) for each in known):
            yield f"{path.relative_to(project.root)}: no environment runs it"


def series_faults(upstream: Upstream) -> Iterator[str]:
    names = Counter(patch.name for patch in upstream.patches)
    yield from (f"{count} patches are named {name}" for name, count in names.items() if count > 1)
    homes = Counter(home for patch in upstream.patches for home in patch.modules.values())
    yield from (f"{count} patches add {home}" for home, count in homes.items() if count > 1)


def trailer_faults(patch: Patch) -> Iterator[str]:
    if not patch.explanation:
        yield "its message does not explain the cause"
    for key, (pattern, least, most) in TRAILERS.items():
        values = patch.trailer(key)
        if len(values) < least:
            yield f"it has no `{key}:` trailer in its last paragraph"
        if most and len(values) > most:
            yield f"it has more than one `{key}:` trailer"
        for value in values:
            if not re.fullmatch(pattern, value):
                yield f"`{key}: {value}` does not match `{pattern}`"


def reference_faults(upstream: Upstream, patch: Patch, cases: list[Case]) -> Iterator[str]:
    earlier = [each.name for each in upstream.patches[: upstream.patches.index(patch)]]
    for name in patch.trailer("Needs"):
        if name not in earlier:
            yield f"it needs {name}, which is not an earlier patch"
    for test in corpus.named_tests(patch):
        if not exists(upstream.project.corpus, test):
            yield f"`Test: regression/{test}` does not exist"
    if not any(case.patch == f"{upstream.name}/{patch.name}" for case in cases):
        yield "no cases.toml has a case for it"
    for target, content in upstream.module_contents(patch).items():
        package = patch.modules[target].partition("/")[0]
        if re.search(rf"^\s*(from|import) {re.escape(package)}\b".encode(), content, re.MULTILINE):
            yield f"{patch.modules[target]} must import its neighbours relatively"


def case_faults(project: Project, case: Case, patches: set[str]) -> Iterator[str]:
    if case.patch not in patches:
        yield f"there is no patch {case.patch}"
    yield from (
        f"{test} does not exist" for test in case.test_ids if not exists(project.corpus, test)
    )
    try:
        re.compile(case.match)
    except re.error as error:
        yield f"`match = {case.match!r}` is not a regular expression: {error}"


def exists(folder: Path, test: str) -> bool:
    file, _, name = test.partition("[")[0].partition("::")
    if not (folder / file).is_file():
        return False
    nodes = ast.parse(read_text(folder / file)).body
    names = [name for node in nodes for name in defined(node)]
    for kind in (node for node in nodes if isinstance(node, ast.ClassDef)):
        names += [f"{kind.name}::{method}" for node in kind.body for method in defined(node)]
    return any(re.fullmatch(corpus.id_pattern([name]), each) for each in names)
