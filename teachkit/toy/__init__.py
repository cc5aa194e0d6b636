"""The plane, where a decision boundary can be seen and robustness is exact."""

from teachkit.toy.boxes import safe_boxes
from teachkit.toy.data import DATASETS, make_data
from teachkit.toy.drawings import Drawing
from teachkit.toy.formulas import formula
from teachkit.toy.geometry import boundary_distance
from teachkit.toy.nearest import nearest_adversarial
from teachkit.toy.points import Points, load_points
from teachkit.toy.regions import class_regions
from teachkit.toy.sweeps import ALPHAS, Sweep, sweep
from teachkit.toy.trials import Frame, Setup, Trial, trial

__all__ = [
    "ALPHAS",
    "DATASETS",
    "Drawing",
    "Frame",
    "Points",
    "Setup",
    "Sweep",
    "Trial",
    "boundary_distance",
    "class_regions",
    "formula",
    "load_points",
    "make_data",
    "nearest_adversarial",
    "safe_boxes",
    "sweep",
    "trial",
]
