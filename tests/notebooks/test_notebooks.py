"""What nbval does not check when it runs the lessons."""

import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ipywidgets
import nbformat
import pytest
from nbclient import NotebookClient

import course
from teachkit import plots, widgets

ROOT = Path(__file__).parents[2]
LESSONS = pytest.mark.parametrize("path", course.LESSONS, ids=lambda path: path.stem)
JUMPS = re.findall(
    r'(\w+\.ipynb)\): run its first (code cell|three code cells), then go to "([^"]+)"',
    (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8"),
)


@functools.cache
def read(path):
    return nbformat.read(path, as_version=4)


@LESSONS
def test_it_renders_on_github(path):
    notebook = read(path)
    assert "widgets" not in notebook.metadata and "widget-view" not in path.read_text(
        encoding="utf-8"
    )
    for cell in notebook.cells:
        assert cell.cell_type != "code" or cell.execution_count
        if "widgets.explore" in cell.source:
            assert any("image/png" in output.get("data", {}) for output in cell.outputs)
        assert all(
            (path.parent / link).exists()
            for link in re.findall(r"\]\((\w+\.ipynb)\)", cell.source)
        )


@LESSONS
def test_it_has_the_parts_of_a_lesson(path):
    cells = read(path).cells
    assert "By the end you can" in " ".join(cells[0].source.split()) and any(
        "**Predict" in c.source for c in cells
    )
    assert (
        cells[-1].source.startswith("## What we have shown, and what not")
        and "8501/" in cells[-1].source
    )
    _, papers = cells[-1].source.split("**Further reading.**")
    assert len(re.findall(r"^- .+, \*.+\*, .*20\d\d\.", papers, re.M)) in (2, 3)
    assert path == course.LESSONS[0] or any(
        f"]({path.name})" in cell.source for cell in read(course.LESSONS[0]).cells
    )


@LESSONS
def test_a_predict_ends_its_cell_and_its_answer_is_folded(path):
    cells = read(path).cells
    asked = [i for i, cell in enumerate(cells) if "**Predict:**" in cell.source]
    folded = [i for i, cell in enumerate(cells) if cell.source.startswith("<details>")]
    for question, answer in zip(asked, folded, strict=True):
        assert "**Predict:**" in cells[question].source.split("\n\n")[-1]
        assert "answer" in cells[answer].metadata.tags
        for cell in cells[question + 1 : answer]:
            assert cell.cell_type == "code" and "assert" not in cell.source
        if (check := cells[answer + 1]).cell_type == "code":
            assert (
                check.metadata.jupyter.source_hidden and "answer" in check.metadata.tags
            )
            assert check.source.startswith("# The answer, checked.\n")


@LESSONS
def test_it_uses_only_public_names(path):
    code = "\n".join(
        cell.source for cell in read(path).cells if cell.cell_type == "code"
    )
    modules = "|".join(
        re.findall(
            r"\w+", re.search(r"^from teachkit import (\([^)]*\)|.*)", code, re.M)[1]
        )
    )
    public = set(
        re.findall(
            r"`(\w+\.\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
        )
    )
    assert (
        set(re.findall(rf"(?<![\w.])(?:{modules})\.\w+", code)) <= public
        and "teachkit." not in code
    )


@pytest.mark.parametrize(("name", "count", "heading"), JUMPS)
def test_a_jump_of_the_lecture_plan_skips_no_name_that_it_needs(name, count, heading):
    cells = read(course.FOLDER / name).cells
    start, end = (
        next(i for i, cell in enumerate(cells) if f"## {words}" in cell.source)
        for words in (heading, "Exercises")
    )
    first, rest = (
        [cell.source for cell in part if cell.cell_type == "code"]
        for part in (cells, cells[start:end])
    )
    code = "\n".join(first[: {"code cell": 1, "three code cells": 3}[count]] + rest)
    command = [sys.executable, "-m", "ruff", "check", "--select=F821", "-"]
    done = subprocess.run(command, input=code, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout
    assert len(JUMPS) == 2 and len(rest) >= 2


def test_the_lecture_plan_asks_nothing_about_the_signs_that_it_skips():
    lesson = read(course.FOLDER / "06_is_it_real.ipynb")
    text = "\n".join(cell.source for cell in lesson.cells)
    skipped, rest = text.split("## The audit: the worst case for each digit")
    shown, _ = rest.split("## Why does the bonus mislead PGD?")
    numbered = re.compile(r"\bfive\b|sign \d", re.I)
    assert numbered.search(skipped) and not numbered.search(shown)


@pytest.mark.slow
def test_with_no_network_the_text_lesson_runs_on_its_stand_in(tmp_path):
    pytest.importorskip("transformers")
    offline = f"""
import pathlib, unittest.mock
from teachkit._support import paths
from teachkit.datasets import downloads

paths.cache = lambda: pathlib.Path({str(tmp_path)!r})
downloads.sms = unittest.mock.Mock(side_effect=ConnectionError("no network"))
"""
    lesson = nbformat.read(course.FOLDER / "08_text.ipynb", as_version=4)
    lesson.cells.insert(0, nbformat.v4.new_code_cell(offline))
    NotebookClient(lesson).execute()
    outputs = [each for cell in lesson.cells for each in cell.get("outputs", [])]
    lines = "".join(each.get("text", "") for each in outputs).splitlines()
    measured = [line for line in lines if "accuracy" in line or "% spam" in line]
    assert len(measured) > 6 and all(line.startswith("STAND-IN") for line in measured)


def test_ten_slider_moves_leave_one_figure(monkeypatch):
    shown = []
    made = []
    monkeypatch.setattr(widgets, "display", lambda bundle, **_: shown.append(bundle))
    monkeypatch.setattr(ipywidgets.Widget, "_widget_construction_callback", made.append)
    widgets.explore(
        lambda alpha: plots.figure(size=(1 + alpha / 10, 1))[0], alpha=(range(11), 0)
    )
    (slider,) = (each for each in made if isinstance(each, ipywidgets.SelectionSlider))
    (image,) = (each for each in made if isinstance(each, ipywidgets.Image))
    images = []
    for slider.value in range(11):
        images.append(bytes(image.value))
    assert len(shown) == 1 and len(set(images)) == 11
    assert images[0] == shown[0]["image/png"]


@pytest.mark.integration
def test_a_lecturers_notebooks_are_picked_up_and_their_widgets_are_driven(tmp_path):
    """In a copy of the project's settings, whose only notebooks are new ones."""
    for name in ("pyproject.toml", "conftest.py", "tests/notebooks/drive_widgets.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "notebooks").mkdir()
    shutil.copy(ROOT / "docs" / "new_exercise.ipynb", tmp_path / "notebooks")
    # Each callback fails only at a slider's end, or on a click.
    divide = ".observe(lambda change: 1 / change.new, 'value')"
    sources = [
        "import ipywidgets as w",
        f"w.IntSlider(5, 0, 9){divide}",
        f"w.SelectionSlider(options=[1, 2, 0], value=2){divide}",
        "w.Button().on_click(lambda _: 1 / 0)",
    ]
    broken = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)])
    nbformat.write(broken, tmp_path / "notebooks" / "broken.ipynb")

    command = [sys.executable, "-m", "pytest", "notebooks"]
    printed = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert "3 failed, 5 passed" in printed
    assert printed.count("FAILED notebooks/broken.ipynb") == 3
