"""An upstream: its pinned wheel (`upstream.toml`) and its series of patches."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from . import diff
from .errors import ShapefixError
from .files import digest, keys_of, read_text, read_toml
from .patch import Patch
from .project import Project, choose, shown


@dataclass(frozen=True, kw_only=True)
class Upstream:
    """docs/contributing.md describes the keys."""

    project: Project
    name: str
    distribution: str
    version: str
    wheel: str
    sha256: str
    revision: int
    license: str
    probe: str
    repository: str
    tag: str
    branch: str
    tests: str
    notice: str = ""
    header: str = ""
    file_list: str = ""
    pull_request: str = ""
    test_file: str = "test_{name}.py"
    prefix: str | dict[str, str] = ""
    needs: list[str] = field(default_factory=list)
    baseline: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.project.root / "patches" / self.name

    @property
    def package(self) -> str:
        return self.probe.partition("/")[0]

    @property
    def patched_version(self) -> str:
        return f"{self.version}+shapefix.{self.revision}"

    @cached_property
    def patches(self) -> list[Patch]:
        series = self.folder / "series"
        lines = (line.partition("#")[0].strip() for line in read_text(series).splitlines())
        listed = [line for line in lines if line]
        present = sorted(path.name for path in self.folder.glob("*.patch"))
        for name in listed + present:
            if name not in present:
                fault = "but there is no such file. Restore the file or remove the line"
                raise ShapefixError(f"{shown(series)} lists {name}, {fault}.")
            if name not in listed:
                fault = "Add the line or delete the file"
                raise ShapefixError(f"{shown(series)} does not list {name}. {fault}.")
            if listed.count(name) > 1:
                raise ShapefixError(f"{shown(series)} lists {name} twice. Remove one line.")
        return [Patch.parse(name, (self.folder / name).read_bytes()) for name in listed]

    def patch(self, name: str) -> Patch:
        """The patch with this name, file name or number."""
        for number, patch in enumerate(self.patches, 1):
            if name in (patch.name, patch.filename) or (name.isdecimal() and int(name) == number):
                return patch
        known = ", ".join(patch.name for patch in self.patches)
        raise ShapefixError(f"{self.name} has no patch {name!r}. Choose from: {known}.")

    def module_contents(self, patch: Patch) -> dict[str, bytes]:
        contents = {}
        for target, home in patch.modules.items():
            if not self.project.module(home).is_file():
                raise ShapefixError(
                    f"{self.name}/{patch.filename} adds the module {home}, which is missing. "
                    "Restore the file or correct the `Module:` trailer."
                )
            contents[target] = self.project.module(home).read_bytes()
        return contents

    def with_modules(self, patch: Patch, *, header: bytes = b"") -> Patch:
        """The patch with its modules folded in as new files."""
        added = self.module_contents(patch).items()
        diffs = tuple(diff.new_file(target, header + content) for target, content in added)
        return replace(patch, diffs=patch.diffs + diffs)

    @property
    def patches_key(self) -> str:
        return digest(*map(bytes, self.patches))

    @property
    def source_key(self) -> str:
        """Changes with anything that goes into the source tree."""
        return digest(self.sha256, *(bytes(self.with_modules(patch)) for patch in self.patches))

    @property
    def folders(self) -> dict[str, str]:
        """Where folders of the wheel lie in upstream's repository; "" is the wheel's root."""
        return self.prefix if isinstance(self.prefix, dict) else {"": self.prefix}

    def in_repository(self, path: str) -> str:
        for folder in sorted(self.folders, key=len, reverse=True):
            if Path(path).is_relative_to(folder):
                return str(Path(self.folders[folder], Path(path).relative_to(folder)))
        raise ShapefixError(
            f"`prefix` in {shown(self.folder)}/upstream.toml does not cover {path}."
        )


def load(project: Project, names: Iterable[str] = ()) -> list[Upstream]:
    """The named upstreams, or all."""
    known = sorted(path.parent.name for path in project.root.glob("patches/*/upstream.toml"))
    upstreams = []
    for name in choose("upstream", names, known):
        path = project.root / "patches" / name / "upstream.toml"
        with keys_of(path):
            upstreams.append(Upstream(project=project, name=name, **read_toml(path)))
    return upstreams


def with_needs(upstreams: Iterable[Upstream]) -> list[Upstream]:
    """These upstreams and every series that they need."""
    found = {upstream.name: upstream for upstream in upstreams}
    for upstream in (queue := list(found.values())):
        for name in upstream.needs:
            if name not in found:
                (found[name],) = load(upstream.project, [name])
                queue.append(found[name])
    return queue
