"""The recorded cases: which tests fail before which patch, and how."""

import re
from dataclasses import dataclass, field

from .files import keys_of, read_toml
from .patch import Patch
from .project import Project


@dataclass(frozen=True, kw_only=True)
class Case:
    """An entry of a `cases.toml`; docs/contributing.md describes the keys."""

    suite: str
    tests: list[str]
    patch: str
    raises: str
    match: str
    report: int | None = None
    note: str = ""
    environments: list[str] = field(default_factory=list)

    @property
    def upstream(self) -> str:
        return self.patch.partition("/")[0]

    @property
    def patch_name(self) -> str:
        return self.patch.partition("/")[2]

    @property
    def test_ids(self) -> list[str]:
        return [f"{self.suite}/{test}" for test in self.tests]

    @property
    def files(self) -> list[str]:
        return [test.partition("::")[0] for test in self.test_ids]

    def holds_in(self, environment: str) -> bool:
        return environment in self.environments or not self.environments


@dataclass(frozen=True, kw_only=True)
class Report:
    """One of the founding bug reports."""

    number: int
    title: str
    error: str
    address: str = ""
    note: str = ""


def load_cases(project: Project) -> list[Case]:
    cases = []
    for path in sorted(project.corpus.glob("*/cases.toml")):
        with keys_of(path):
            entries = read_toml(path).get("case", [])
            cases += [Case(suite=path.parent.name, **entry) for entry in entries]
    return cases


def load_reports(project: Project) -> list[Report]:
    path = project.corpus / "reports.toml"
    with keys_of(path):
        return [Report(**entry) for entry in read_toml(path)["report"]] if path.exists() else []


def id_pattern(test_ids: list[str]) -> str:
    """A regular expression for these ids: `*` is any text.

    A bare name takes any parameters, and a class any method.
    """
    patterns = (re.escape(test).replace(r"\*", ".*") for test in test_ids)
    return "|".join(rf"{pattern}(?:\[.*\]|::.*)?" for pattern in patterns)


def concerns(reported: str, test_ids: list[str]) -> bool:
    """Whether a result bears on these tests: it is one of them, their file, or the whole run."""
    in_general = reported in ("pytest", *files_of(test_ids))
    return in_general or bool(re.fullmatch(id_pattern(test_ids), reported))


def files_of(test_ids: list[str]) -> list[str]:
    return sorted({test.partition("::")[0] for test in test_ids})


def named_tests(patch: Patch) -> list[str]:
    """The ids in a patch's `Test:` trailers."""
    return [test.removeprefix("regression/") for test in patch.trailer("Test")]
