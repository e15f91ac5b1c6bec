"""The unpacked wheel as a git repository: `pristine`, then one commit for each patch."""

import json
import time
import zipfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from .download import pristine_wheel
from .errors import ShapefixError
from .files import staged, write
from .git import DoesNotApply, Git
from .process import progress
from .project import shown
from .upstream import Upstream

PRISTINE = "refs/tags/pristine"
UNTRACKED = ("*.so", "*.so.*", "*.a", "*.pyc")
TOOL = ("shapefix", "shapefix@localhost", "2000-01-01T00:00:00Z")


@dataclass(frozen=True)
class State:
    """What the tool last did to a tree."""

    wheel: str
    head: str
    patches_key: str = ""
    source_key: str = ""
    moving_to: str = ""  # set while files change, so that an interrupted run is recognised
    earlier: list[str] = field(default_factory=list)  # heads, whose modules may be out of date

    def at(self, head: str, patches_key: str, source_key: str = "") -> "State":
        earlier = list(dict.fromkeys([*self.earlier, self.head]))
        return State(self.wheel, head, patches_key, source_key, earlier=earlier)


class SourceTree:
    """Callers hold the upstream's lock."""

    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self.path = upstream.project.work / "src" / upstream.name
        self.git = Git(self.path)

    @property
    def state(self) -> State:
        return State(**json.loads((self.path / ".git/shapefix.json").read_bytes()))

    def is_current(self) -> bool:
        return self.path.exists() and self.state.source_key == self.upstream.source_key

    def has_edits(self) -> bool:
        """Whether the maintainer has work here that `patches/` does not hold."""
        state, head = self.state, self.git("rev-parse", "HEAD")
        if head not in (state.head, state.moving_to) or self.git.operation_in_progress():
            return True
        if not state.moving_to:
            return bool(self.git("status", "--porcelain"))
        # An interrupted checkout leaves each file old, new, missing or empty.
        files = self.snapshot()
        differing = {*self.git.changed(state.head, files)}
        differing &= {*self.git.changed(state.moving_to, files)}
        return any(self.git.read(files, path) for path in differing)

    def update(self, *, discard: bool = False) -> None:
        """Rebuild the commits from pristine and check them out."""
        upstream = self.upstream
        if self.path.exists() and self.has_edits():
            if not discard:
                raise ShapefixError(
                    f"{shown(self.path)} has edits of yours, so it was left alone. Commit them "
                    f"there and run `make refresh UPSTREAM={upstream.name}`, or set them aside "
                    f"with `make apply UPSTREAM={upstream.name} DISCARD=1`."
                )
            self.set_aside()
        if self.path.exists() and self.state.wheel != upstream.sha256:
            pristine_wheel(upstream)  # a wrong pin stops here, with the tree in its place
            kept = self.path.rename(f"{self.path}.{time.time_ns()}")
            progress(f"{upstream.name}: the tree of the previous wheel is now {shown(kept)}")
        if not self.path.exists():
            self.unpack()
        progress(f"{upstream.name}: applying {len(upstream.patches)} patches")
        try:
            head = self.git.commit_patches(PRISTINE, map(upstream.with_modules, upstream.patches))
        except DoesNotApply as error:
            raise ShapefixError(
                f"{upstream.name}/{error} Nothing was changed. Correct or restore the patch; "
                "after a change of version, move the commits as docs/contributing.md describes."
            ) from None
        state = self.state.at(head, upstream.patches_key, upstream.source_key)
        self.check_out(head)
        self.record(state)

    def record(self, state: State, *, folder: Path | None = None) -> None:
        write((folder or self.path) / ".git/shapefix.json", json.dumps(asdict(state)).encode())

    def check_out(self, head: str) -> None:
        if self.state.moving_to:
            for stale in self.path.glob(".git/**/*.lock"):
                stale.unlink()
        old = self.git("rev-parse", "HEAD")
        self.record(replace(self.state, head=old, source_key="", moving_to=head))
        self.git("add", "--all")  # so that the reset removes new files too
        self.git("reset", "--quiet", "--hard", head)

    def snapshot(self) -> str:
        """The files on disk as a git tree."""
        with self.git.scratch_index("HEAD") as git:
            git("add", "--all")
            return git("write-tree")

    def set_aside(self) -> None:
        branch = f"discarded-{time.time_ns()}"
        self.git("branch", branch, self.git.commit(self.snapshot(), "Edits", TOOL, "HEAD"))
        for operation in ("rebase", "am", "cherry-pick"):
            self.git.succeeds(operation, "--quit")
        progress(f"{self.upstream.name}: your edits are kept on the tree's branch {branch}")

    def unpack(self) -> None:
        wheel = pristine_wheel(self.upstream)
        progress(f"{self.upstream.name}: unpacking")
        with staged(self.path) as folder, zipfile.ZipFile(wheel) as archive:
            # The Relay wheel holds git's own files, which would hide others from our repository.
            names = [name for name in archive.namelist() if "/.git" not in f"/{name}"]
            archive.extractall(folder, names)
            git = Git(folder)
            git("init", "--quiet", "--template=", "--initial-branch=shapefix")
            git("config", "core.compression", "1")
            git("config", "gc.auto", "0")
            write(folder / ".git/info/exclude", "\n".join(UNTRACKED).encode())
            write(folder / ".git/info/attributes", b"* -text -filter\n")
            git("add", "--all")
            head = git.commit(git("write-tree"), wheel.name, TOOL)
            git("update-ref", "HEAD", head)
            git("update-ref", PRISTINE, head)
            self.record(State(self.upstream.sha256, head), folder=folder)

    def commits(self, head: str) -> list[str]:
        """`pristine`, then the commit of each patch."""
        return self.git("rev-list", "--reverse", head).split()

    def versions(self, path: str) -> list[bytes | None]:
        """What each commit that changed a file left in it, oldest first."""
        commits = self.git("rev-list", "--reverse", "HEAD", "--", path).split()
        return [self.git.read(commit, path) for commit in commits]

    def changes(self, commit: str) -> dict[str, bytes | None]:
        """The files that differ from pristine; None for a deleted one."""
        return {path: self.git.read(commit, path) for path in self.git.changed(PRISTINE, commit)}
