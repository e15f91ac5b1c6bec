"""Writing a source tree's commits back to `patches/`, and its modules back to their homes."""

import re
import shutil
import time
from dataclasses import replace
from pathlib import Path

from .errors import ShapefixError
from .files import read_text, write
from .patch import Patch
from .process import progress
from .project import shown
from .source_tree import SourceTree
from .upstream import Upstream

# --no-stat, because a module's size would then change the patch that only names it.
FORMAT = (
    *("format-patch", "-1", "--stdout", "--always", "-k", "--zero-commit", "--full-index"),
    *("--no-signature", "--no-stat", "--no-renames", "--binary"),
)


def refresh(upstream: Upstream) -> list[Path]:
    """The files that changed. Nothing is written unless all of it can be."""
    tree = SourceTree(upstream)
    with upstream.project.lock(upstream.name):
        if not tree.path.exists() or not (tree.is_current() or tree.has_edits()):
            tree.update()
        check_ready(tree)
        head = tree.git("rev-parse", "HEAD")
        patches = read_commits(tree, head)
        files = {upstream.folder / patch.filename: bytes(patch) for patch in patches}
        modules = edited_modules(tree, patches)
        files |= modules | series_file(upstream, patches)
        changed = [p for p in files if not p.exists() or p.read_bytes() != files[p]]
        dropped = [path for path in upstream.folder.glob("*.patch") if path not in files]
        backup = upstream.project.work / "replaced" / f"{upstream.name}.{time.time_ns()}"
        if upstream.patches and not tree.state.patches_key:  # the tree never held this series
            shutil.copytree(upstream.folder, backup)
            progress(f"{upstream.name}: a copy of the previous patches is in {shown(backup)}")
        for path in filter(Path.exists, modules):
            kept = backup / path.relative_to(upstream.project.root)
            write(kept, path.read_bytes())
            progress(f"{upstream.name}: a copy of the previous module is in {shown(kept)}")
        for path in changed:
            write(path, files[path])
        for path in dropped:
            path.unlink()
        if changed or dropped or head != tree.state.head:
            key = replace(upstream).patches_key  # a copy, which reads the patches again
            tree.record(tree.state.at(head, key))
    return changed + dropped


def check_ready(tree: SourceTree) -> None:
    upstream, where = tree.upstream, shown(tree.path)
    if tree.git.operation_in_progress():
        raise ShapefixError(f"{where} is in the middle of a rebase or merge. Finish it first.")
    if status := tree.git("status", "--porcelain"):
        raise ShapefixError(f"{where} has edits that are not committed:\n{status}\nCommit them.")
    if tree.git("rev-list", "--merges", "HEAD"):
        raise ShapefixError(f"{where} has a merge commit. Run `git rebase pristine` there.")
    if tree.state.patches_key not in ("", upstream.patches_key):
        raise ShapefixError(
            f"Both {where} and {shown(upstream.folder)} have changed, and a refresh would "
            f"overwrite the latter. Run `make apply UPSTREAM={upstream.name} DISCARD=1`, which "
            "keeps your commits on a branch, then cherry-pick them and refresh again."
        )


def read_commits(tree: SourceTree, head: str) -> list[Patch]:
    known = {patch.subject: patch.name for patch in tree.upstream.patches}
    found = [Patch.parse(each, tree.git.output(*FORMAT, each)) for each in tree.commits(head)[1:]]
    modules = {target for patch in found for target in patch.modules}
    patches: list[Patch] = []
    for patch in found:
        diffs = tuple(each for each in patch.diffs if each.path not in modules)
        if not diffs and not patch.modules:
            progress(f"{tree.upstream.name}: {patch.subject!r} changes only modules: no new patch")
            continue
        names = [*patch.trailer("Name"), known.get(patch.subject, patch.subject)]
        name = "-".join(re.findall(r"[a-z0-9]+", names[0].lower()))[:60]
        patches.append(replace(patch, filename=f"{len(patches) + 1:04}-{name}.patch", diffs=diffs))
    return patches


def edited_modules(tree: SourceTree, patches: list[Patch]) -> dict[Path, bytes]:
    edited = {}
    for target, home in (pair for patch in patches for pair in patch.modules.items()):
        path = tree.upstream.project.module(home)
        at_home = path.read_bytes() if path.exists() else None
        applied, now = tree.git.read(tree.state.head, target), tree.git.read("HEAD", target)
        if tree.git.read("pristine", target) is not None:
            raise ShapefixError(f"{target} is upstream's file, so it cannot be a `Module:`.")
        if now is None and at_home is None:
            raise ShapefixError(f"The module {target} is neither in the tree nor at {home}.")
        if now is None or now in (applied, at_home):
            continue
        outdated = outdated_origin(tree, target) if at_home is not None else None
        if now == outdated:
            progress(f"{tree.upstream.name}: {target} is an old copy, so {home} stays as it is")
            continue
        if outdated is not None or at_home not in (applied, None):
            raise ShapefixError(
                f"Both {home} and its copy {shown(tree.path / target)} were edited. "
                "Make them equal, commit the copy, and refresh again."
            )
        edited[path] = now
    return edited


def outdated_origin(tree: SourceTree, target: str) -> bytes | None:
    """The superseded text from which a module's copy descends, as after picking an old commit."""
    versions = tree.versions(target)
    if tree.git.read(tree.state.head, target) in versions:
        return None
    superseded = {tree.git.read(head, target) for head in tree.state.earlier}
    return next((text for text in reversed(versions) if text in superseded), None)


def series_file(upstream: Upstream, patches: list[Patch]) -> dict[Path, bytes]:
    """A new `series` if the list has changed. Comments stay with the patch that they describe."""
    if [patch.filename for patch in patches] == [patch.filename for patch in upstream.patches]:
        return {}
    names = {patch.filename: patch.name for patch in upstream.patches}
    around, above = {}, ""
    for line in read_text(upstream.folder / "series").splitlines():
        if filename := line.partition("#")[0].strip():
            around[names[filename]] = above, line.partition(filename)[2]
            above = ""
        else:
            above += line + "\n"
    lines = (each.filename.join(around.get(each.name, ("", ""))) + "\n" for each in patches)
    return {upstream.folder / "series": ("".join(lines) + above).encode()}
