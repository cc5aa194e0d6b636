"""The layout that docs/developing.md describes."""

import ast
import graphlib
import re
from pathlib import Path

import nbformat
import pytest

import course

ROOT = Path(__file__).parents[1]
LIBRARY = sorted((ROOT / "teachkit").rglob("*.py"))
DASHBOARD = ROOT / "teachkit" / "dashboard"
VIEWS = sorted([*DASHBOARD.rglob("*.py"), *ROOT.glob("teachkit/cli/*.py")])

# Each part may import only those before it.
ORDER = """
    _support style handouts pictures theory losses uncertainty models metrics datasets
    imagenet defences attacks certify objectives training checkpoints audit toy text
    demos exercises experiments plots widgets dashboard cli __main__
""".split()  # noqa: SIM905


def imports(path):
    """The modules and names that a file imports, dotted."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
        ".__init__"
    )


def nearest(name, modules):
    """The module that a dotted name is, or is in."""
    return next(
        (each for each in (name, name.rpartition(".")[0]) if each in modules), None
    )


def test_imports_point_one_way():
    backwards = []
    for path in set(LIBRARY) - {ROOT / "teachkit" / "__init__.py"}:
        own = path.relative_to(ROOT / "teachkit").parts[0].removesuffix(".py")
        for name in imports(path):
            package, part, *_ = [*name.split("."), ""]
            if package == "teachkit" and part != "__version__":
                backwards += [(path.name, name)] * (
                    ORDER.index(part) > ORDER.index(own)
                )
    assert backwards == []


def test_the_static_site_needs_no_server():
    found = [
        (path.name, name)
        for folder in ("static_site", "content", "browser")
        for path in (DASHBOARD / folder).glob("*.py")
        for name in imports(path)
        if name.startswith(("streamlit", "teachkit.dashboard.server"))
    ]
    assert found == []


def test_no_import_goes_round_in_a_circle():
    files = {module_name(path): path for path in LIBRARY}
    needs = {
        module: {nearest(name, files) for name in imports(path)} - {None, module}
        for module, path in files.items()
    }
    graphlib.TopologicalSorter(needs).prepare()


def test_a_private_file_is_imported_only_by_its_own_package():
    files = {module_name(path): path for path in LIBRARY}
    reached = [
        (path.name, name)
        for path in LIBRARY
        for name in imports(path)
        if (target := files.get(nearest(name, files)))
        and re.match("_[a-z]", target.name)
        and target.parent != path.parent
    ]
    assert reached == []


def test_no_page_or_command_computes_science():
    science = ("teachkit.attacks", "teachkit.losses", "teachkit.objectives")
    found = [
        (path.name, name)
        for path in VIEWS
        for name in imports(path)
        # A command needs torch to make a user's own model. A page does not.
        if name.startswith(
            science if path.parent.name == "cli" else (*science, "torch")
        )
    ]
    assert found == []


@pytest.mark.parametrize(
    ("module", "home"), [("csv", "delimited.py"), ("filelock", "model_cache.py")]
)
def test_there_is_one_reader_of_tables_and_one_cache_of_models(module, home):
    assert [path.name for path in LIBRARY if module in imports(path)] == [home]


@pytest.mark.parametrize("path", course.LESSONS, ids=lambda path: path.stem)
def test_a_lesson_ends_by_pointing_at_the_file_that_it_has_rebuilt(path):
    ending = nbformat.read(path, as_version=4).cells[-1].source
    named = re.findall(r"`(teachkit/[\w/]+\.py)`", ending)
    assert named and all((ROOT / name).exists() for name in named)
