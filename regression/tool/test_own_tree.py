"""A maintainer's own checkout of an upstream: `apply --tree`, `export` and `check --tree`."""

import subprocess
import sys

import pytest

from . import tiny
from .tiny import commit, edit, git

AREA, VOLUME = "[Shapes] Fix the area", "[Shapes] Fix the volume"


def subjects(fork):
    return git(fork, "log", "--reverse", "--format=%s").splitlines()[1:]


def test_series_becomes_commits_once(checkout, fork):
    checkout("apply", "tiny", "--tree", fork)
    assert subjects(fork) == [AREA, VOLUME]
    assert (fork / "python/tiny/numbers.py").read_text() == tiny.HEADER + tiny.MODULE
    assert git(fork, "status", "--porcelain") == ""
    assert checkout("apply", "tiny", "--tree", fork).count("already in") == 2
    assert subjects(fork) == [AREA, VOLUME]


@pytest.mark.parametrize(("patch", "expected"), [("1", [AREA]), ("volume", [AREA, VOLUME])])
def test_chosen_patch_brings_those_it_needs(checkout, fork, patch, expected):
    checkout("apply", "tiny", "--tree", fork, "--patch", patch)
    assert subjects(fork) == expected


def test_overlapping_patch_comes_along(checkout, fork):
    edit(checkout.tree / "tiny/shapes.py", "h * w", "abs(h * w)")
    commit(checkout.tree, "Positive")
    checkout("refresh")
    checkout("apply", "tiny", "--tree", fork, "--patch", "positive")
    assert subjects(fork) == [AREA, "Positive"]
    checkout("apply", "tiny", "--tree", fork)
    assert subjects(fork) == [AREA, "Positive", VOLUME]


def test_fix_made_by_hand_is_recognised(checkout, fork):
    edit(fork / "python/tiny/shapes.py", "h + w", "h * w")
    commit(fork, "Our own fix")
    checkout("apply", "tiny", "--tree", fork)
    assert subjects(fork) == ["Our own fix", VOLUME]


def test_patch_edited_later_is_recognised(checkout, fork):
    checkout("apply", "tiny", "--tree", fork, "--patch", "area")
    edit(fork / "python/tiny/shapes.py", "h * w", "w * h")
    commit(fork, "Our style")
    checkout("apply", "tiny", "--tree", fork)
    assert subjects(fork) == [AREA, "Our style", VOLUME]


def test_all_or_nothing(checkout, fork):
    edit(fork / "python/tiny/shapes.py", "no volumes", "not yet")
    commit(fork, "Reword")
    before = tiny.contents(fork)
    said = checkout("apply", "tiny", "--tree", fork, status=2)
    assert "0002-volume.patch does not apply: hunk 1" in said
    assert (subjects(fork), tiny.contents(fork)) == (["Reword"], before)


def test_dirty_or_wrong_tree_is_refused(checkout, fork, tmp_path):
    assert "not a checkout of tiny" in checkout(
        "apply", "tiny", "--tree", fork / "python", status=2
    )
    assert "not a git checkout" in checkout("apply", "tiny", "--tree", tmp_path, status=2)
    edit(fork / "python/tiny/shapes.py", "1 * x", "x")
    assert "dirty" in checkout("apply", "tiny", "--tree", fork, status=2)
    assert subjects(fork) == []


def test_tree_inside_a_larger_repository(checkout, fork):
    (fork / "vendor").mkdir()
    git(fork, "mv", "python", "vendor")
    commit(fork, "Move")
    checkout("apply", "tiny", "--tree", fork / "vendor")
    assert "h * w" in (fork / "vendor/python/tiny/shapes.py").read_text()


def test_export_is_taken_by_git_am_and_its_tests_pass(checkout, fork):
    checkout("export")
    folder = checkout.root / "dist/export/tiny"
    for count, patch in enumerate(sorted(folder.glob("*.patch")), 1):
        git(fork, "am", "-k", patch)
        command = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "../tests"]
        done = subprocess.run(command, cwd=fork / "python", capture_output=True, text=True)
        assert f" {count} passed in " in done.stdout and done.returncode == 0
    assert subjects(fork) == [AREA, VOLUME]
    assert (fork / "python/tiny/__init__.py").read_bytes().endswith(b"RANK = 3\r\n")
    test = (fork / "tests/test_volume.py").read_text()
    assert test.startswith(tiny.HEADER) and "AREA" not in test
    assert (folder / "0002-volume.md").read_text().startswith(f"# {VOLUME}\n")
    assert checkout("apply", "tiny", "--tree", fork).count("already in") == 2


def test_pull_request_names_the_new_files(checkout):
    settings = checkout.patches / "upstream.toml"
    settings.write_text('file_list = "BOM.txt"\npull_request = "Signed."\n' + settings.read_text())
    checkout("export")
    area, volume = (p.read_text() for p in sorted(checkout.root.glob("dist/export/tiny/*.md")))
    assert area.endswith("Signed.\n")
    assert volume.endswith("`BOM.txt`, in its order:\n\n    tiny/numbers.py\n")


@pytest.mark.parametrize("installed", [False, True])
def test_check_tests_the_tree(checkout, fork, python, installed):
    if installed:
        checkout("install", "tiny", python=python)
    assert "2 present" in checkout("check", "--tree", fork, "--jobs=1", python=python, status=1)
    checkout("apply", "tiny", "--tree", fork)
    assert "2 absent" in checkout("check", "--tree", fork, "--jobs=1", python=python)
