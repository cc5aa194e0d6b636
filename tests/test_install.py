"""scripts/install.py, with a stand-in for pip and uv."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from teachkit._support import paths

SCRIPT = Path(__file__).parents[1] / "scripts" / "install.py"
script = runpy.run_path(str(SCRIPT))


def installed(use):
    return {script["name"](each) for each in script["requirements"](use)}


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """What an installation runs, on a Linux machine that has those programs."""

    def commands(*programs, failing=None, platform="linux"):
        ran = []

        def run(command, check=False):
            ran.append([str(part) for part in command])
            return subprocess.CompletedProcess(command, int(failing in command))

        monkeypatch.setitem(script["install"].__globals__, "VENV", tmp_path)
        monkeypatch.setattr(sys, "platform", platform)
        monkeypatch.setattr(subprocess, "run", run)
        monkeypatch.setitem(script["install"].__globals__, "DRIVER", tmp_path / "none")
        monkeypatch.setattr("shutil.which", lambda name: name * (name in programs))
        script["install"]("dashboard")
        monkeypatch.undo()
        return ran[1:]  # the first makes .venv

    return commands


def test_each_use_gets_only_what_it_needs():
    heavy = {"streamlit", "jupyterlab", "transformers", "pytest"}
    assert installed("dashboard") & heavy == {"streamlit"}
    assert installed("lab") & heavy == {"jupyterlab"}
    assert installed("prepare") & heavy == heavy - {"pytest"}
    assert installed("dev") >= heavy


@pytest.mark.parametrize("failing", [None, "--index-url", "import torchvision"])
def test_without_a_card_the_cpu_build_is_tried_first(commands, failing):
    first, *between, everything, kit = commands(failing=failing)
    assert any("uninstall" in command for command in between) == bool(failing)
    assert first[-2:] == ["--index-url", script["CPU_BUILDS"]]
    assert [script["name"](each) for each in first[-4:-2]] == ["torch", "torchvision"]
    assert "--index-url" not in everything and "--no-deps" in kit


def test_a_card_another_system_and_an_installed_torch_keep_the_usual_build(
    commands, tmp_path
):
    assert len(commands("nvidia-smi")) == len(commands(platform="darwin")) == 2
    (tmp_path / "lib" / "python3" / "site-packages" / "torch").mkdir(parents=True)
    assert len(commands()) == 2


def test_uv_is_used_where_it_is_present(commands):
    assert {command[0] for command in commands("uv", "nvidia-smi")} == {"uv"}
    assert all(command[1:3] == ["-m", "pip"] for command in commands("nvidia-smi"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("absent", "modules"),
    [
        (
            "IPython ipywidgets jupyter_client jupyterlab transformers",
            "teachkit.cli static_site.building server.uploads teachkit.text",
        ),
        (
            "streamlit websockets transformers",
            "teachkit.cli teachkit.widgets teachkit.exercises teachkit.text",
        ),
    ],
)
def test_each_view_imports_without_the_others_packages(absent, modules):
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({absent.split()})); "
        f"import {', '.join(modules.split())}"
    )
    subprocess.run(
        [sys.executable, "-c", code], cwd=paths.bundled("dashboard"), check=True
    )
