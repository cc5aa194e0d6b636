"""Where a lesson breaks into slides. RISE and the static site read these marks."""

from teachkit._support.handouts import HIDDEN

LONG = 700  # characters of prose that leave no room for a figure


def mark(cells):
    """Prose opens a slide, and its code joins it. A Predict's answer gets the next."""
    slide = []
    answering = False
    for cell in cells:
        is_answer = "answer" in cell.metadata.get("tags", [])
        if cell.cell_type == "code" and (is_answer or HIDDEN in cell.source):
            kind = "skip"
        elif slide and "**Predict" in slide[-1].source:
            kind = "slide"
            answering = True
        elif answering:
            kind = "-"
            answering = not is_answer
        elif cell.cell_type == "markdown" or (cell.outputs and _is_full(slide)):
            kind = "slide"
        else:
            kind = "-"
        cell.metadata["slideshow"] = {"slide_type": kind}
        if kind != "skip":
            slide = [cell] if kind == "slide" else [*slide, cell]


def _is_full(slide):
    prose = sum(len(cell.source) for cell in slide if cell.cell_type == "markdown")
    return prose > LONG or any(cell.get("outputs") for cell in slide)
