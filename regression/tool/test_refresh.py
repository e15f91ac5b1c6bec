"""Commits become patches again."""

from . import tiny
from .tiny import commit, edit, git


def test_no_edit_changes_nothing(checkout):
    tiny.write(checkout.patches, {"series": "# why\n0001-area.patch\n\n0002-volume.patch\n"})
    before = tiny.contents(checkout.patches), tiny.contents(checkout.root / "ours")
    assert "no change" in checkout("refresh")
    assert (tiny.contents(checkout.patches), tiny.contents(checkout.root / "ours")) == before
    assert b"a * b" not in before[0]["0002-volume.patch"]
    assert before[1] == {"numbers.py": tiny.MODULE.encode()}


def test_new_commit_becomes_a_patch(checkout):
    tiny.write(checkout.patches, {"series": "# why\n0001-area.patch # so\n0002-volume.patch\n"})
    edit(checkout.tree / "tiny/vendored/table.py", "1", "2")
    commit(checkout.tree, "Double the size, déjà")
    checkout("refresh")
    series = (checkout.patches / "series").read_text()
    assert series.startswith("# why\n0001-area.patch # so\n0002-volume.patch\n0003-double-the-size")
    checkout("apply")
    assert "SIZE = 2" in checkout.packed("tiny/vendored/table.py")
    assert git(checkout.tree, "log", "-1", "--format=%s") == "Double the size, déjà\n"
    assert "no change" in checkout("refresh")


def test_dropped_commit_removes_its_patch(checkout):
    git(checkout.tree, "reset", "--hard", "HEAD~")
    checkout("refresh")
    assert [path.name for path in checkout.patches.glob("*.patch")] == ["0001-area.patch"]


def test_edited_module_goes_home(checkout):
    before = tiny.contents(checkout.patches)
    edit(checkout.tree / "tiny/numbers.py", "a * b", "b * a")
    commit(checkout.tree, "Swap the factors")
    checkout("refresh")
    assert "b * a" in (checkout.root / "ours/numbers.py").read_text()
    assert tiny.contents(checkout.patches) == before


def test_module_edited_at_home_is_kept(checkout):
    edit(checkout.root / "ours/numbers.py", "a * b", "b * a")
    edit(checkout.tree / "tiny/shapes.py", "1 * x", "x")
    commit(checkout.tree, "Simplify")
    checkout("refresh")
    checkout("apply")
    assert "b * a" in checkout.packed("tiny/numbers.py")


def test_module_edited_in_both_places(checkout):
    edit(checkout.root / "ours/numbers.py", "a * b", "b * a")
    edit(checkout.tree / "tiny/numbers.py", "a * b", "a*b")
    commit(checkout.tree, "Tighten")
    assert "were edited" in checkout("refresh", status=2)
    assert "b * a" in (checkout.root / "ours/numbers.py").read_text()


def pick_commit_with_old_module(checkout):
    old = git(checkout.tree, "rev-parse", "HEAD").strip()
    edit(checkout.root / "ours/numbers.py", "a * b", "b * a")
    checkout("apply")
    git(checkout.tree, "reset", "--hard", "HEAD~")
    git(checkout.tree, "cherry-pick", old)


def test_old_copy_of_a_module_does_not_go_home(checkout):
    pick_commit_with_old_module(checkout)
    assert "is an old copy" in checkout("refresh")
    checkout("apply")
    assert "b * a" in checkout.packed("tiny/numbers.py")


def test_edit_of_an_old_copy_is_refused(checkout):
    pick_commit_with_old_module(checkout)
    edit(checkout.tree / "tiny/numbers.py", "a * b", "a*b")
    commit(checkout.tree, "Tighten")
    assert "were edited" in checkout("refresh", status=2)
    assert "b * a" in (checkout.root / "ours/numbers.py").read_text()


def test_module_can_be_changed_back_and_its_last_text_is_kept(checkout):
    edit(checkout.root / "ours/numbers.py", "a * b", "b * a")
    checkout("apply")
    edit(checkout.tree / "tiny/numbers.py", "b * a", "a * b")
    commit(checkout.tree, "Swap back")
    checkout("refresh")
    assert (checkout.root / "ours/numbers.py").read_text() == tiny.MODULE
    (kept,) = checkout.root.glob(".work/replaced/*/ours/numbers.py")
    assert "b * a" in kept.read_text()


def test_newer_patches_are_not_overwritten(checkout):
    edit(checkout.patches / "0001-area.patch", "h * w", "w * h")
    edit(checkout.tree / "tiny/shapes.py", "1 * x", "x")
    assert "not committed" in checkout("refresh", status=2)
    commit(checkout.tree, "Simplify")
    assert "would overwrite" in checkout("refresh", status=2)
    assert "w * h" in (checkout.patches / "0001-area.patch").read_text()
