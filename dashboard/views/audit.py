"""Two models under the audit, stage by stage."""

from typing import Any

import streamlit as st

import shared
from settings import Setting, controls, steps
from teachkit import audit, experiments, models, plots
from teachkit.experiments import tables

SETTINGS = {
    "left": Setting("Left model", shared.model_titles(), "mnist-ce", "menu"),
    "temperature": Setting(
        "Its temperature",
        (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
        1.0,
        help="The left model's logits are divided by this. No decision changes.",
    ),
    "right": Setting("Right model", shared.model_titles(), "mnist-entropy", "menu"),
    "norm": Setting("Norm", shared.NORMS, "linf", "buttons"),
    "eps": Setting(
        "ε",
        steps(0.05, 0.4, 0.05) + steps(0.5, 3, 0.5),
        lambda values: 0.1 if values["norm"] == "linf" else 1.5,
    ),
    "samples": Setting("Digits", (20, 50, 100, 200, 500), 50),
}


@st.cache_resource(max_entries=32, show_spinner=False)
def reports(*key: Any) -> list[audit.AuditReport]:
    """A place for the audit with those settings. Only a finished one is ever put in it."""
    return []


def audited(side: str, temperature: float) -> tuple[str, audit.AuditReport]:
    checkpoint, eps, norm, count = (
        shared.checkpoint(chosen[side]),
        chosen["eps"],
        chosen["norm"],
        chosen["samples"],
    )
    report = reports(shared.owner(chosen[side]), temperature, eps, norm, count)
    if not report and temperature == 1 and norm == "linf":
        stored = tables.stored_audit(experiments.load("audit-stages"), chosen[side], eps, count)
        report += [stored] if stored else []
    if not report:
        model, x, y = (
            models.Temperature(checkpoint.model, temperature),
            digits.x_test[:count],
            digits.y_test[:count],
        )

        def progress(done: float, stage: str) -> None:
            bar.progress(done, f"Auditing the {side} model: {stage}")

        report.append(audit.audit(model, x, y, eps=eps, norm=norm, progress=progress))
    name = checkpoint.recipe.label + (f", temperature {temperature:g}" if temperature != 1 else "")
    return f"{side}: {name}".replace(", PGD", ",\nPGD"), report[0]


chosen, digits = controls("audit", SETTINGS), shared.dataset("digits")
st.markdown(
    "Each stage attacks only the digits that still stand, so compare the gap after PGD with the gap at the end. "
    "Then **lower the temperature**: PGD looks beaten, though no decision has changed, and the last bar stays put."
)
bar = st.empty()
both = dict([audited("left", chosen["temperature"]), audited("right", 1.0)])
bar.empty()
shared.show(plots.audit_stages(both))
st.markdown(
    f"{shared.NORMS[chosen['norm']]}, ε = {chosen['eps']:g}, {chosen['samples']} unseen digits. "
    "Black lines are 95% intervals. Even the last bar is only an upper bound on robustness."
)
for column, report in zip(st.columns(2), both.values(), strict=True):
    if not report.collapsed:
        pgd = next(stage.accuracy for stage in report.stages if stage.name == "PGD")
        column.markdown(f"**{pgd:.0%}** after PGD, **{report.accuracy:.0%}** after the whole audit.")
    if not report.warnings:
        column.success("No sign of gradient masking.")
    for warning in report.warnings:
        sign, _, explanation = warning.partition(". ")
        column.expander(f"**{sign}**", icon=":material/warning:", expanded=len(report.warnings) == 1).write(explanation)
