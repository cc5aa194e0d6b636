"""Which processor does the work."""

import contextlib
import functools
import platform
import shutil
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from teachkit import __version__
from teachkit._support import provenance

CPU = torch.device("cpu")
ALL_THREADS = torch.get_num_threads()
_BACKENDS: Any = torch.backends
CUDNN = _BACKENDS.cudnn
# Where torch can be told to compute float32 with fewer bits. The last three inherit
# from CUDNN, so that comes before them.
CPU_SWITCHES = (_BACKENDS.mkldnn.conv, _BACKENDS.mkldnn.matmul)
CUDA_SWITCHES = (CUDNN, CUDNN.conv, CUDNN.rnn, _BACKENDS.cuda.matmul)
REINSTALL = (
    "pip install --force-reinstall torch torchvision "
    "--index-url https://download.pytorch.org/whl/"
)
_PROBING = threading.Lock()  # two threads on an Apple GPU can end the process


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """With "auto": the first of CUDA, an Apple GPU and the CPU that works.

    Any other device is checked likewise.
    """
    counts = _counts()
    present = [kind for kind, count in counts.items() if count]
    if name == "auto":
        if reason := passed_over():
            warnings.warn(reason, stacklevel=2)
        return torch.device(next(kind for kind in present if not _fault(kind)))
    kind, _, index = str(name).partition(":")
    if index not in ["", *map(str, range(counts.get(kind, 0)))] or kind not in present:
        raise ValueError(
            f"there is no device {str(name)!r} here: choose from auto, "
            f"{', '.join(present)}"
        )
    if fault := _fault(str(name)):
        raise ValueError(f"the device {str(name)!r} cannot run ({fault}): choose cpu")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def passed_over() -> str:
    """Why "auto" does not take a GPU that is there; empty if there is no such GPU."""
    faults = [_fault(kind) for kind, count in _counts().items() if count]
    if faults[0]:
        return (
            "This machine's GPU cannot run torch, so the CPU is used. The cause: "
            f"{faults[0]}. For an NVIDIA card older than the GTX 16 and RTX 20 series, "
            f"or a driver older than 580, run: {REINSTALL}cu126"
        )
    if torch.version.cuda is None and shutil.which("nvidia-smi"):
        return (
            "This machine has an NVIDIA card, but its torch was built without CUDA, so "
            f"the CPU is used. Run: {REINSTALL}cu130"
        )
    return ""


def _counts() -> dict[str, int]:
    return {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }


@functools.cache
def _fault(name: str) -> str:
    """A GPU is counted even if its driver or its design is too old for this torch.

    Only running on it shows that.
    """
    try:
        with _PROBING:
            ones = torch.ones(2, 2, device=name)
            (ones @ ones).relu().cpu()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


@contextlib.contextmanager
def threads(count: int = ALL_THREADS) -> Iterator[None]:
    """So many of torch's threads for the calling one. Others that run keep theirs."""
    torch.get_num_threads()  # a new thread takes the latest setting now, and not later
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(ALL_THREADS)


@contextlib.contextmanager
def workers(count: int) -> Iterator[Callable[..., None]]:
    """Gives `for_each(work, items, *arguments)`, which shares out torch's threads.

    Small nets are faster side by side, on a core each, than in turn on all the cores.
    """
    cores = torch.get_num_threads()
    share = max(1, cores // count)

    def start() -> None:
        torch.get_num_threads()  # as in `threads`
        torch.set_num_threads(share)

    def for_each(work: Callable[..., None], items: Sequence, *arguments: Any) -> None:
        apply: Any = pool.map if share < cores else map
        list(apply(lambda item: work(item, *arguments), items))

    try:
        with ThreadPoolExecutor(min(count, 4 * cores), initializer=start) as pool:
            yield for_each
    finally:
        if share < cores:
            torch.set_num_threads(cores)


@contextlib.contextmanager
def seeded(key: int | tuple[int, ...], device: torch.device = CPU) -> Iterator[None]:
    """In this block `key` decides torch's global random numbers, such as Dropout's.

    The caller's own stream goes on afterwards as if nothing had been drawn.
    """
    gpus = [device] if device.type in ("cuda", "mps") else []
    with torch.random.fork_rng(gpus, device_type=device.type if gpus else "cpu"):
        seed = hash(key) % 2**63
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(state, gpu)
        yield


def mixed_precision(device: torch.device, on_a_cpu_too: bool = False) -> torch.autocast:
    """bfloat16 on the NVIDIA cards that have it (2020 onwards), or on such a CPU.

    It has float32's range, so needs no scaling. On a CPU, only wide nets gain from it.
    """
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_it = torch.cpu.get_capabilities().get("avx512_bf16", False)
        fast = device.type == "cpu" and on_a_cpu_too and has_it
    kind = device.type if fast else "cpu"
    # A CUDA graph must not replay a cached copy of the weights.
    return torch.autocast(kind, torch.bfloat16, enabled=fast, cache_enabled=False)


class _FullPrecision:
    """float32 that is float32, for as long as any thread is inside this block.

    NVIDIA cards from 2020 on otherwise convolve in TF32, with 10 bits for float32's 23.
    That is enough to fake an attack's success, or a proof. The switches are global.

    cuDNN's two switches start in a state that nobody can set again: TF32, unless they
    inherit something else. So they are left alone until CUDA is in use.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.inside = 0
        self.before: dict[Any, str] = {}
        self.cuda_in_use = torch.cuda.is_initialized

    def __enter__(self) -> None:
        with self.lock:
            self.inside += 1
            switches = CPU_SWITCHES + (CUDA_SWITCHES if self.cuda_in_use() else ())
            new = [switch for switch in switches if switch not in self.before]
            self.before |= {switch: switch.fp32_precision for switch in new}
            if CUDNN in new:  # `cudnn.flags` fails if this older switch disagrees
                CUDNN.allow_tf32 = False
            for switch in new:
                switch.fp32_precision = "ieee"

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.inside -= 1
            if self.inside:
                return
            if CUDNN in self.before:
                CUDNN.allow_tf32 = self.before[CUDNN.conv] == "tf32"
            for switch, precision in self.before.items():
                switch.fp32_precision = "none"  # which means "inherit"
                if switch.fp32_precision != precision:
                    switch.fp32_precision = precision
            self.before = {}


full_precision = _FullPrecision()


def environment(device: torch.device) -> dict[str, Any]:
    """What every stored result records about where it was computed."""
    return {
        "versions": {
            "teachkit": __version__,
            "commit": provenance.commit(),
            "torch": torch.__version__,
            "python": platform.python_version(),
        },
        "hardware": {
            "device": device_name(device),
            "processor": torch.cpu.get_capabilities().get(
                "cpu_name", platform.machine()
            ),
            "threads": torch.get_num_threads(),
        },
    }
