"""Write each series as patches for upstream's own repository, with a pull request text for each."""

import argparse
import binascii
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .. import corpus, diff, upstream, upstream_tests
from ..download import pristine_wheel
from ..files import read_text, remove, staged, write
from ..patch import Patch
from ..project import shown
from ..repository_form import in_repository, licence_header
from ..upstream import Upstream

HELP = "write patches and pull request texts for the upstreams' repositories"
EXAMPLE = "shapefix export tvm-relay"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("upstreams", nargs="*", metavar="UPSTREAM", help="default: all")


def run(args: argparse.Namespace) -> int:
    for each in upstream.load(args.project, args.upstreams):
        folder = args.project.dist / "export" / each.name
        with args.project.lock(each.name), staged(folder) as partial:
            partial.mkdir()
            for name, content in exported(each):
                write(partial / name, content)
            remove(folder)
        print(f"{shown(folder)}: {len(each.patches)} patches for {each.repository} at {each.tag}")
    print("Apply a series in a clone with: git am -k FOLDER/*.patch")
    return 0


def exported(upstream: Upstream) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(pristine_wheel(upstream)) as wheel:
        header = licence_header(wheel.read(upstream.header)) if upstream.header else b""
    added: set[str] = set()
    for patch in upstream.patches:
        tests, helpers = test_files(upstream, patch)
        files = {path: text for path, text in (helpers | tests).items() if path not in added}
        added.update(files)
        new = tuple(diff.new_file(path, header + text.encode()) for path, text in files.items())
        moved = in_repository(upstream, patch, header=header)
        yield patch.filename, as_mail(replace(moved, diffs=moved.diffs + new))
        yield (
            patch.filename.removesuffix("patch") + "md",
            pull_request(upstream, patch, list(tests)),
        )


def as_mail(patch: Patch) -> bytes:
    """A plain `git am` strips the CR of a CRLF file's lines, unless the mail encodes it."""
    headers, _, body = bytes(patch).partition(b"\n\n")
    if b"\r" not in body:
        return bytes(patch)
    kept = [line for line in headers.split(b"\n") if not line.startswith(b"Content-Transfer")]
    lines = (binascii.b2a_qp(line, istext=False) for line in body.split(b"\n"))
    return b"\n".join([*kept, b"Content-Transfer-Encoding: quoted-printable", b"", *lines])


def test_files(upstream: Upstream, patch: Patch) -> tuple[dict[str, str], dict[str, str]]:
    """The patch's tests and their helper modules, by path in upstream's repository."""
    project, named = upstream.project, corpus.named_tests(patch)

    def place(path: Path) -> str:
        return str(upstream.tests / path.relative_to(project.root))

    tests: dict[str, str] = {}
    helpers: dict[str, str] = {}
    for number, file in enumerate(corpus.files_of(named), 1):
        path = project.corpus / file
        functions = {test.partition("::")[2] for test in named if test.startswith(f"{file}::")}
        source = upstream_tests.extract(read_text(path), functions)
        name = patch.name.replace("-", "_") + (f"_{number}" if number > 1 else "")
        target = path.with_name(upstream.test_file.format(name=name))
        used = upstream_tests.helpers(project.corpus, path, source)
        if any(helper.stat().st_size for helper in used):
            tests[place(target)] = source
            helpers |= {place(helper): read_text(helper) for helper in used}
        else:  # it needs no package around it, so it goes beside upstream's own tests
            tests[f"{upstream.tests}/{target.name}"] = source
    return tests, helpers


def pull_request(upstream: Upstream, patch: Patch, tests: list[str]) -> bytes:
    parts = [f"# {patch.subject}", patch.explanation]
    parts += [f"Reported in {address}." for address in patch.bugs]
    parts += ["## Tests", "These fail without the change and pass with it:"]
    parts += ["\n".join(f"    pytest {path}" for path in tests), "## Base"]
    number = upstream.patches.index(patch) + 1
    parts += [
        f"Branch `{upstream.branch}`. This is patch {number} of {len(upstream.patches)} in a "
        f"series made against `{upstream.tag}`, and applies on top of those before it."
    ]
    parts += [f"It needs: {upstream.patch(name).subject}" for name in patch.trailer("Needs")]
    parts += filter(None, [upstream.pull_request])
    if upstream.file_list and (new := new_files(upstream, patch)):
        parts += ["## Before sending", f"Add these lines to `{upstream.file_list}`, in its order:"]
        parts += ["\n".join(f"    {path}" for path in new)]
    return ("\n\n".join(parts) + "\n").encode()


def new_files(upstream: Upstream, patch: Patch) -> list[str]:
    """The files that a patch adds to the wheel."""
    diffs = upstream.with_modules(patch).diffs
    return sorted(each.path for each in diffs if b"\nnew file mode " in each.text)
