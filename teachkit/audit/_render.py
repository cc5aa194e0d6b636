"""An audit's report in words, for a terminal and for a notebook."""

import html
import math
import textwrap
from typing import TYPE_CHECKING

from teachkit._support.vectors import NORM_NAMES

if TYPE_CHECKING:
    from teachkit.audit.report import AuditReport

COLUMNS = ("stage", "accuracy", "95% interval", "seconds")


def as_text(report: "AuditReport") -> str:
    lines = ["{:<18}{:>9}{:>18}{:>9}".format(*row) for row in [COLUMNS, *_rows(report)]]
    notes = [_conclusion(report), *(f"Warning: {each}" for each in report.warnings)]
    paragraphs = [textwrap.fill(note, 88) for note in notes]
    text = "\n\n".join([_heading(report), "\n".join(lines), *paragraphs])
    # A pipe on Windows is cp1252, which has neither character.
    return text.replace("ε", "eps").replace("L∞", "L-infinity")


def as_html(report: "AuditReport") -> str:
    head = _html_row(COLUMNS, "th")
    body = "".join(_html_row(row, "td") for row in _rows(report))
    parts = [
        f"<p><b>{_heading(report)}</b></p>",
        f'<table style="margin-left:0;font-size:1em"><thead>{head}</thead>{body}',
        f"</table><p>{_conclusion(report)}</p>",
    ]
    for warning in report.warnings:
        sign, _, explanation = html.escape(warning).partition(". ")
        parts.append(f"<p>⚠ <b>{sign}.</b> {explanation}</p>")
    return "".join(parts)


def _html_row(cells: tuple[str, ...], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"


def _heading(report: "AuditReport") -> str:
    threat = f"{NORM_NAMES[report.norm]}, ε = {report.eps:g}"
    return f"Audit of {len(report.robust):,} samples, {threat}"


def _rows(report: "AuditReport") -> list[tuple[str, ...]]:
    return [
        (
            stage.name,
            f"{stage.accuracy:.1%}",
            "{:.1%} to {:.1%}".format(*stage.interval),
            f"{stage.seconds:.1f}",
        )
        for stage in report.stages
    ]


def _conclusion(report: "AuditReport") -> str:
    if report.collapsed:
        return "Not scored: the model has collapsed."
    if math.isnan(report.accuracy):
        return "There were no samples."
    bound = f"On these samples the robust accuracy is at most {report.accuracy:.1%}."
    if report.draws:
        bound += f" That is the mean over {report.draws} fresh draws of the model."
    return bound if report.signs else f"{bound} No sign of gradient masking was found."
