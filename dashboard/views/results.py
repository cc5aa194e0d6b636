"""The shipped results: α on MNIST, the verdicts, and every table."""

from functools import partial

import streamlit as st

import exports
import frames
import shared
from settings import Setting, controls
from teachkit import experiments, plots
from teachkit.experiments import judging, zoo

VIEWS = {"alpha": "α on MNIST", "verdicts": "Verdicts"} | {name: f"Tables: {name}" for name in experiments.shipped()}
SETTINGS = {
    "view": Setting("Show", VIEWS, "alpha", "menu"),
    "alpha": Setting("α", sorted((0.0, 1.0, *zoo.MNIST_ALPHAS)), 1.0, None),
    "eps": Setting("ε, in L∞", (0.1, 0.3), 0.3, "buttons", applies=lambda values: values["view"] == "alpha"),
}
COLOURS = {judging.HOLDS: "blue", judging.SOURCE_ONLY: "violet", judging.FAILS: "orange", judging.UNDECIDED: "gray"}
load = st.cache_resource(max_entries=16, show_spinner=False)(experiments.load)
verdicts = st.cache_data(max_entries=1, show_spinner=False)(experiments.verdicts)


@st.cache_data(max_entries=16, show_spinner="Drawing…")
def figures(name: str) -> dict[str, bytes]:
    return {key: picture.render() for key, picture in plots.result_figures(load(name)).items()}


def figure(results: experiments.Results, key: str) -> plots.Picture:
    return plots.result_figures(results, key)[key]


def on_release() -> None:
    st.session_state["results.alpha"] = st.session_state["models"]["alpha"]


def show_alpha() -> None:
    st.markdown(
        "**Drag α**, and watch the entropy and the accuracy under the paper's attacks rise, while the audit's bar "
        "hardly follows. Then set ε to 0.1, or open the verdicts."
    )
    results = load("mnist")
    data = frames.result_frames(results, chosen["eps"]) | {"alpha": chosen["alpha"]}
    shared.component("results")(key="models", data=data, on_alpha_change=on_release)
    samples = results.tables["under_attack"]["samples"].iloc[0]
    audited = experiments.pooled(results, chosen["eps"]).xs("audit", level="attack")["accuracy"]
    st.markdown(
        f"LeNet-5 with the paper's recipe, seed 0. Attacks: L∞, ε = {chosen['eps']:g}, {samples} test digits. "
        f"Seeds differ: over three, the audit leaves {audited['CE']:.1%} at α = 0 and {audited['α = 1']:.1%} at α = 1."
    )
    exports.offer(
        {"by_alpha": partial(figure, results, "by_alpha")}, {"under_attack": results.tables["under_attack"].copy}
    )


def show_verdicts() -> None:
    st.markdown("Each claim, beside what we measured; accuracies are in %. Notice which ones the audit takes back.")
    exports.offer({}, {"verdicts": verdicts().copy})
    for source, rows in verdicts().groupby("source", sort=False):
        st.subheader(source, anchor=False)
        coloured = rows.assign(
            verdict=[f":{COLOURS.get(verdict, 'gray')}[**{verdict}**]" for verdict in rows["verdict"]]
        )
        st.table(coloured.set_index("claim")[["our figure", "verdict"]])


def show_tables(name: str) -> None:
    results = load(name)
    st.markdown(f"{experiments.EXPERIMENTS[name].__doc__} From `{results.info['command']}`.")
    for eps in results.tables["under_attack"]["eps"].dropna().unique() if "under_attack" in results.tables else ():
        st.markdown(f"**Accuracy in % at ε = {eps:.3g}**, ± two standard errors (number of images)")
        st.table(experiments.accuracy_table(results, eps))
    for edits in (1, 2) if name == "text" else ():
        row = results.tables["text_attacked"].iloc[0]
        sample = f"{row.ham} ham and {row.spam} spam, weighted as in the test set"
        st.markdown(f"**Accuracy in %, edits: up to {edits}**, ± two standard errors ({sample})")
        st.table(experiments.text_table(results, edits))
    for picture in figures(name).values():
        shared.show(picture)
    for key, table in results.tables.items():
        st.expander(f"Every row of `{key}`").dataframe(table.drop(columns="outline", errors="ignore"), hide_index=True)
    tables = {key: table.copy for key, table in results.tables.items()}
    exports.offer({key: partial(figure, results, key) for key in figures(name)}, tables)


chosen = controls("results", SETTINGS)
if chosen["view"] == "alpha":
    show_alpha()
elif chosen["view"] == "verdicts":
    show_verdicts()
else:
    show_tables(chosen["view"])
