"""The copies of the lessons that students work in."""

import re
from pathlib import Path

import nbformat

from teachkit import paths

SOLUTION = re.compile(r"### BEGIN SOLUTION\n.*?### END SOLUTION", re.DOTALL)  # nbgrader's markers
BLANK = "...  # your answer goes here"


def copy_notebooks(folder: Path, solutions: bool) -> dict[Path, bool]:
    """Copy the lessons that `folder` lacks. Returns each lesson's path, and whether it was copied now."""
    copied = {}
    for source in sorted(paths.bundled("notebooks").glob("*.ipynb")):
        copy = folder / source.name
        copied[copy] = not copy.exists()
        if copied[copy]:
            paths.write_atomically(copy, source.read_bytes() if solutions else _for_students(source))
    return copied


def _for_students(source: Path) -> bytes:
    """Without solutions, and without the outputs, which would give away what students are asked to predict."""
    notebook = nbformat.read(source, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(source=SOLUTION.sub(BLANK, cell.source), outputs=[], execution_count=None)
    return nbformat.writes(notebook).encode()
