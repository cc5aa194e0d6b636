"""What nbval does not check when it runs the lessons."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import course
from teachkit import plots, widgets

ROOT = Path(__file__).parents[2]
LESSONS = pytest.mark.parametrize("path", course.LESSONS, ids=lambda path: path.stem)


@LESSONS
def test_it_renders_on_github(path):
    notebook = nbformat.read(path, as_version=4)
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
    cells = nbformat.read(path, as_version=4).cells
    assert "By the end you can" in " ".join(cells[0].source.split()) and any(
        "**Predict" in c.source for c in cells
    )
    assert (
        cells[-1].source.startswith("## What we have shown, and what not")
        and "8501/" in cells[-1].source
    )


@LESSONS
def test_a_predict_ends_its_cell_and_its_answer_is_folded(path):
    cells = nbformat.read(path, as_version=4).cells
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
        cell.source
        for cell in nbformat.read(path, as_version=4).cells
        if cell.cell_type == "code"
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


def test_ten_slider_moves_leave_one_figure(monkeypatch):
    shown = []
    images = []
    monkeypatch.setattr(widgets, "display", lambda bundle, **_: shown.append(bundle))
    monkeypatch.setattr(
        widgets.ipywidgets.VBox, "_repr_mimebundle_", lambda box: {"box": box}
    )
    widgets.explore(
        lambda alpha: plots.figure(size=(1 + alpha / 10, 1))[0], alpha=(range(11), 0)
    )
    controls, image = shown[0]["box"].children
    for controls.children[0].value in range(11):
        images.append(bytes(image.value))
    assert (
        len(shown) == 1
        and len(set(images)) == 11
        and images[0] == shown[0]["image/png"]
    )


@pytest.mark.slow
def test_a_callback_that_fails_only_at_an_end_or_on_a_button_fails_the_run(tmp_path):
    cells = [
        "import ipywidgets as w",
        "w.IntSlider(5, 0, 9).observe(lambda change: 1 / change.new, 'value')",
        "w.SelectionSlider(options=[1, 2, 0], value=2).observe(lambda change: 1 / "
        "change.new, 'value')",
        "w.Button().on_click(lambda _: 1 / 0)",
    ]
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(cell) for cell in cells]
    )
    nbformat.write(notebook, tmp_path / "broken.ipynb")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--nbval-lax",
        "--nbval-current-env",
        "broken.ipynb",
    ]
    assert (
        "3 failed, 1 passed"
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    )
