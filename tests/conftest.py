import hypothesis
import pytest
import torch

from teachkit import checkpoints, datasets
from teachkit._support import paths

hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder, and no TEACHKIT_DATA."""
    monkeypatch.delenv("TEACHKIT_DATA", raising=False)
    monkeypatch.setattr(paths, "cache", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def digits():
    return datasets.digits()


@pytest.fixture(scope="session")
def mnist():
    if not paths.find_data("MNIST/raw"):
        pytest.skip("needs MNIST, in TEACHKIT_DATA or the cache")
    return datasets.mnist()


@pytest.fixture
def lenet():
    return checkpoints.load("mnist-ce").model
