"""Cross-entropy beside CE − α·H, in the plane."""

import uuid
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

import exports
import frames
import queueing
import shared
import uploads
from settings import Setting, controls, steps
from teachkit import plots, toy

GROUP = 6  # the spread is over seeds 0 to 5, or 6 to 11, and so on: whichever group holds the chosen one
TITLES = {name: shape.title for name, shape in toy.DATASETS.items()}
file, own = uploads.POINTS.current()
SETTINGS = {
    "alpha": Setting("α", toy.ALPHAS, 1.0, None),
    "eps": Setting("ε", frames.EPSILONS, 0.12, None),
    "dataset": Setting("Data set", TITLES, "ring", "menu", applies=lambda values: not own),
    "classes": Setting("Classes", range(3, 7), 3, applies=lambda values: values["dataset"] == "blobs" and not own),
    "balance": Setting(
        "Class balance",
        steps(0.05, 1, 0.05),
        lambda values: toy.DATASETS[values["dataset"]].balance,
        help="The orange class has this many points for each point of another class.",
        applies=lambda values: not own,
    ),
    "noise": Setting("Noise", steps(0, 0.2, 0.02), 0.0, applies=lambda values: not own),
    "width": Setting("Width", (2, 4, 8, 16, 32, 64), 16, help="The number of hidden units."),
    "norm": Setting("Norm", shared.NORMS, "l2", "buttons"),
    "seed": Setting("Seed", shared.SEEDS, 0, "number", "It draws the points and the initial weights."),
}


def trial(setup: toy.Setup, urgent: bool) -> toy.Trial:
    line = queueing.OWN_SWEEPS if own else queueing.SWEEPS
    return shared.TRIALS.once((file, setup), lambda: toy.trial(setup, own), line, notice, urgent)


def remembered(name: str, key: Any, make: Any) -> Any:
    """This viewer's last such result, if its key is the same. Moving α or ε thus waits for nobody."""
    if st.session_state.get(f"boundaries/{name}", [None])[0] != key:
        st.session_state[f"boundaries/{name}"] = key, make()
    return st.session_state[f"boundaries/{name}"][1]


def on_release() -> None:
    """The browser reports where its sliders stand, for the URL, and whether a replay is wanted."""
    report = st.session_state["sweep"]["sliders"]
    st.session_state["boundaries.alpha"], st.session_state["boundaries.eps"] = report["alpha"], report["eps"]
    st.session_state["replay"] = report.get("replay")


def figure() -> plots.Picture:
    regions, drawn = {name: frame.regions for name, frame in both.items()}, slice(frames.MAX_DRAWN)
    distances = [frame.train_distance[norm][drawn] for frame in both.values()]
    options = {"distances": distances, "eps": chosen["eps"], "norm": norm, "classes": own.classes if own else ()}
    return plots.boundaries(regions, shown.x[drawn], shown.y[drawn], **options)


def points_table() -> pd.DataFrame:
    made = pd.DataFrame({"x1": shown.x[:, 0].numpy(), "x2": shown.x[:, 1].numpy(), "label": shown.y.numpy()})
    table = own.table.iloc[own.split(setup.seed)[0].numpy()] if own else made
    return table.assign(**{f"{norm} distance, {name}": frame.train_distance[norm] for name, frame in both.items()})


def accuracy_table() -> pd.DataFrame:
    accuracy = shown.robust_accuracy(chosen["eps"], norm)
    return pd.DataFrame({"alpha": toy.ALPHAS, "norm": norm, "eps": chosen["eps"], "robust accuracy": accuracy})


chosen = controls("boundaries", SETTINGS)
uploads.POINTS.draw()
st.markdown(
    "**Drag α**, the reward for being unsure, and watch the boundary between your classes move. "
    "Each feature is scaled to run from −1 to 1, and ε is in those units."
    if own
    else "**Drag α**, the reward for being unsure, and watch the boundary move away from the scarce orange class. "
    "Then choose the balanced ring, and see whether α still helps."
)
notice, norm, n_classes = st.empty(), chosen["norm"], chosen["classes"] if chosen["dataset"] == "blobs" else 3
setup = toy.Setup(chosen["dataset"], chosen["balance"], chosen["noise"], n_classes, chosen["width"], chosen["seed"])
group = [replace(setup, seed=setup.seed - setup.seed % GROUP + step) for step in range(GROUP)]

shown = remembered("trial", (file, setup), lambda: trial(setup, urgent=True))
drawing = remembered("drawing", (file, setup, norm), lambda: frames.sweep_frames(shown, norm))
curves: dict[int, np.ndarray] = remembered("curves", (file, group, norm), dict)  # by seed, as they arrive
curves[setup.seed] = np.array(drawing["robust"])
data = drawing | {"spread": frames.spread(list(curves.values())), "legend": frames.legend(own)}
data |= {name: chosen[name] for name in ("alpha", "eps", "seed")}
if st.session_state.pop("replay", None):
    data["replay"] = {"id": uuid.uuid4().hex, "frames": frames.replay(shown, chosen["alpha"])}
shared.component("boundaries")(key="sweep", data=data, on_sliders_change=on_release)

both = {"cross-entropy": shown.frames[0], f"CE − {chosen['alpha']:g}·H": shown.frames[chosen["alpha"]]}
exports.offer({"boundaries": figure}, {"points": points_table, "robust accuracy": accuracy_table})

if len(curves) < GROUP:  # the chosen seed is on its way to the screen; the others wait until nobody else does
    for other in (each for each in group if each.seed not in curves):
        st.session_state.get("page")  # Streamlit can only interrupt a script at one of its own calls
        curves[other.seed] = frames.robust(trial(other, urgent=False), norm)
    st.rerun()
