"""Make .venv, and install in it a torch that suits the machine, and one of the extras.

python scripts/install.py dashboard | lab | prepare | dev

It runs before anything is installed, so it uses the standard library alone.
"""

import os
import re
import shutil
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
EXTRAS = {"dashboard": "dashboard", "lab": "lab", "prepare": "all", "dev": "dev"}
TORCH = ("torch", "torchvision")
DRIVER = Path("/proc/driver/nvidia")
INDEXES = "https://download.pytorch.org/whl"
SECONDS_TO_ANSWER = 5
USE_THE_CARD = "import torch; torch.ones(2, device='cuda').relu().cpu()"


def cuda_build() -> "str | None":
    """The build of torch for this machine's NVIDIA card; None if it has none.

    CUDA 13 needs compute capability 7.5 and driver 580. CUDA 12.6 ends at 9.0.
    """
    if not shutil.which("nvidia-smi"):
        return "cu130" if DRIVER.exists() else None
    query = ["--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True)
    if card := re.match(r"([\d.]+), (\d+)", answer.stdout):
        capability, driver = float(card[1]), int(card[2])
        if capability < 7.5 or (driver < 580 and capability <= 9):
            return "cu126"
    return "cu130"


def torch_index(build: "str | None") -> "str | None":
    """None where PyPI's torch is right: it has CUDA 13 on Linux, and else no CUDA."""
    if build is None:  # the CPU build saves several GB
        cpu_builds = os.environ.get("TEACHKIT_TORCH_INDEX", f"{INDEXES}/cpu")
        return cpu_builds if sys.platform == "linux" else None
    if build == "cu130" and sys.platform == "linux":
        return None
    return f"{INDEXES}/{build}"


def reachable(index: str) -> bool:
    """Ask once, since pip would retry for minutes."""
    if not index.startswith("http"):
        return True
    answered = []

    def ask() -> None:
        without_password = re.sub(r"//[^/]*@", "//", index).rstrip("/")
        try:
            urllib.request.urlopen(f"{without_password}/torch/").close()
            answered.append(True)
        except OSError as error:  # "log in first" is an answer too
            answered.append(getattr(error, "code", None) == 401)

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(SECONDS_TO_ANSWER)
    return any(answered)


def torch_requirements() -> list[str]:
    import tomllib  # here, so that an older Python gets as far as its message

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return [each for each in project["dependencies"] if each.split(">")[0] in TORCH]


def works(*command: "str | Path") -> bool:
    return subprocess.run(command).returncode == 0


def install(use: str) -> None:
    python = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not any(python.parent.glob("pip*")):  # also after a first try that failed
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    if uv := shutil.which("uv"):
        installer = [uv, "pip", "install", "--python", python]
        remover = [uv, "pip", "uninstall", "--python", python]
    else:  # Python compiles what it imports, which is far less than what is installed
        installer = [python, "-m", "pip", "install", "--no-compile"]
        remover = [python, "-m", "pip", "uninstall", "--yes"]

    build = cuda_build()
    index = torch_index(build)
    has_torch = any(VENV.glob("[Ll]ib/**/site-packages/torch"))
    if index and not has_torch:
        if not reachable(index):
            print(f"{index} does not answer, so torch comes from PyPI.", flush=True)
        # With further indexes in its settings, pip may pair builds that don't match.
        elif not (
            works(*installer, *torch_requirements(), "--index-url", index)
            and works(python, "-c", "import torchvision")
        ):
            print(f"No usable torch came from {index}. Taking PyPI's.", flush=True)
            subprocess.run([*remover, *TORCH], check=True)
    subprocess.run([*installer, "--editable", f"{ROOT}[{EXTRAS[use]}]"], check=True)

    if build and not works(python, "-c", USE_THE_CARD):
        print(
            "This torch cannot use your NVIDIA card, so teachkit will use the CPU. To "
            f'mend that, update the driver or run:\n"{python}" -m pip install '
            f"--force-reinstall torch torchvision --index-url {INDEXES}/{build}"
        )


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("teachkit needs Python 3.11 or later. Try: make PYTHON=python3.11 …")
    if len(sys.argv) != 2 or sys.argv[1] not in EXTRAS:
        sys.exit(f"usage: python scripts/install.py {' | '.join(EXTRAS)}")
    try:
        install(sys.argv[1])
    except subprocess.CalledProcessError:
        sys.exit("The installation failed, for the reason above. Nothing is lost.")
