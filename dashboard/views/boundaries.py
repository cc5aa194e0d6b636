"""Cross-entropy beside CE − α·H, in the plane."""

import uuid
from dataclasses import replace
from typing import Any

import streamlit as st

import frames
import shared
from settings import Setting, controls, steps
from teachkit import toy

GROUP = 6  # the spread is over seeds 0 to 5, or 6 to 11, and so on: whichever group holds the chosen one
TITLES = {name: shape.title for name, shape in toy.DATASETS.items()}
SETTINGS = {
    "alpha": Setting("α", toy.ALPHAS, 1.0, None),
    "eps": Setting("ε", frames.EPSILONS, 0.12, None),
    "dataset": Setting("Data set", TITLES, "ring", "menu"),
    "classes": Setting("Classes", range(3, 7), 3, applies=lambda values: values["dataset"] == "blobs"),
    "balance": Setting(
        "Class balance",
        steps(0.05, 1, 0.05),
        lambda values: toy.DATASETS[values["dataset"]].balance,
        help="The orange class has this many points for each point of another class.",
    ),
    "noise": Setting("Noise", steps(0, 0.2, 0.02), 0.0),
    "width": Setting("Width", (2, 4, 8, 16, 32, 64), 16, help="The number of hidden units."),
    "norm": Setting("Norm", shared.NORMS, "l2", "buttons"),
    "seed": Setting("Seed", shared.SEEDS, 0, "number", "It draws the points and the initial weights."),
}


@st.cache_resource(max_entries=48, show_spinner=False)  # 1 to 2 MB each
def trial(setup: toy.Setup) -> toy.Trial:
    return toy.trial(setup)


@st.cache_resource(max_entries=32, show_spinner=False)
def drawing(setup: toy.Setup, norm: str, seeds: tuple[int, ...]) -> dict[str, Any]:
    others = [trial(replace(setup, seed=seed)) for seed in seeds]
    return frames.sweep_frames(trial(setup), norm) | {
        "spread": frames.spread(others, norm),
        "seed": setup.seed,
    }


def on_release() -> None:
    """The browser reports where its sliders stand, for the URL, and whether a replay is wanted."""
    report = st.session_state["sweep"]["sliders"]
    st.session_state["boundaries.alpha"], st.session_state["boundaries.eps"] = report["alpha"], report["eps"]
    st.session_state["replay"] = report.get("replay")


chosen = controls("boundaries", SETTINGS)
st.markdown(
    "**Drag α**, the reward for being unsure, and watch the boundary move away from the scarce orange class. "
    "Then choose the balanced ring, and see whether α still helps."
)
n_classes = chosen["classes"] if chosen["dataset"] == "blobs" else 3
setup = toy.Setup(chosen["dataset"], chosen["balance"], chosen["noise"], n_classes, chosen["width"], chosen["seed"])
group = tuple(range(setup.seed - setup.seed % GROUP, setup.seed - setup.seed % GROUP + GROUP))
complete = st.session_state.get("complete") == replace(setup, seed=group[0])

data = drawing(setup, chosen["norm"], group if complete else (setup.seed,)) | {
    "alpha": chosen["alpha"],
    "eps": chosen["eps"],
}
if st.session_state.pop("replay", None):
    data["replay"] = {"id": uuid.uuid4().hex, "frames": frames.replay(trial(setup), chosen["alpha"])}
shared.component("boundaries")(key="sweep", data=data, on_sliders_change=on_release)

if not complete:  # the chosen seed is on its way to the screen; now the others
    for seed in group:
        st.empty()  # Streamlit can only interrupt a script at one of its own calls
        trial(replace(setup, seed=seed))
    st.session_state["complete"] = replace(setup, seed=group[0])
    st.rerun()
