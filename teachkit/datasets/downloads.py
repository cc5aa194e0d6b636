"""Fetching and checking the public data sets.

The images' addresses and checksums are torchvision's, but pooch does the fetching:
torchvision sets no time-out. A copy that fails its check is passed over, and the
archive is unpacked again. So a full disk or a kill never blocks a later run.
"""

import contextlib
import gzip
import zipfile
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import pooch
import requests
from tqdm import tqdm

from teachkit._support import paths

TIMEOUT = 15  # seconds of silence after which a download is given up
TRIES = 3  # of each address
# A function (share, file) that is told of a download's progress.
PROGRESS: ContextVar[Callable[[float, str], object] | None] = ContextVar(
    "progress", default=None
)
MNIST_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
SMS_URL = "https://archive.ics.uci.edu/static/public/228/sms+spam+collection.zip"
# Of the file in that archive.
SMS_SHA256 = "7d039a24a6083ed9ef0f806ebad56bbb976e3aeb8de05669173bfdc4996c239d"


def mnist() -> list[np.ndarray]:
    """Training images and labels, then test images and labels."""
    arrays = []
    for name, md5 in MNIST_MD5.items():
        path = _whole_copy(f"MNIST/raw/{name}", md5, "md5") or _fetch_mnist(name)
        values = np.fromfile(path, np.uint8)
        arrays.append(
            values[16:].reshape(-1, 28, 28) if "images" in name else values[8:]
        )
    return arrays


def cifar(name: str) -> list[np.ndarray]:
    """As `mnist`, for "cifar10" or "cifar100"."""
    from torchvision.datasets import CIFAR10, CIFAR100, utils

    source = {"cifar10": CIFAR10, "cifar100": CIFAR100}[name]

    def read(root: Path) -> list[np.ndarray]:
        parts = [source(root, train=train) for train in (True, False)]
        return [np.asarray(each) for p in parts for each in (p.data, p.targets)]

    for folder in paths.data_copies(source.base_folder):
        with contextlib.suppress(RuntimeError):  # torchvision checks each file
            return read(folder.parent)
    utils.extract_archive(_fetch(source.url, source.tgz_md5, source.base_folder))
    return read(paths.cache())


def sms() -> Path:
    """The file of the SMS Spam Collection."""
    name = "sms/SMSSpamCollection"
    if not _whole_copy(name, SMS_SHA256, "sha256"):
        archive = _fetch(SMS_URL, None, name)
        with contextlib.suppress(zipfile.BadZipFile, FileNotFoundError, KeyError):
            content = zipfile.Path(archive, Path(name).name).read_bytes()
            paths.write_atomically(paths.cache() / name, content)
    if path := _whole_copy(name, SMS_SHA256, "sha256"):
        return path
    archive.unlink()  # it has no checksum, so pooch would trust it for ever
    raise OSError(f"{SMS_URL} is not the SMS Spam Collection. {_by_hand(name)}")


def _whole_copy(name: str, digest: str, kind: str) -> Path | None:
    files = filter(Path.is_file, paths.data_copies(name))
    return next((f for f in files if pooch.file_hash(str(f), kind) == digest), None)


def _fetch_mnist(name: str) -> Path:
    from torchvision.datasets import MNIST

    # MNIST's first home, on plain HTTP, is gone.
    mirror = max(MNIST.mirrors, key=lambda url: url.startswith("https"))
    md5 = dict(MNIST.resources)[f"{name}.gz"]
    archive = _fetch(f"{mirror}{name}.gz", md5, f"MNIST/raw/{name}")
    paths.write_atomically(archive.parent / name, gzip.decompress(archive.read_bytes()))
    return archive.parent / name


def _fetch(url: str, md5: str | None, unpacked: str) -> Path:
    """The archive, which is kept in the cache beside the place where it is unpacked."""
    pooch.get_logger().setLevel("WARNING")
    name = url.rpartition("/")[2]
    fetcher = pooch.create(
        (paths.cache() / unpacked).parent,
        base_url=url.removesuffix(name),
        registry={name: md5 and f"md5:{md5}"},
        retry_if_failed=TRIES - 1,
    )
    try:
        with (
            _Bar(desc=name, total=1, unit="B", unit_scale=True, leave=False) as bar,
            contextlib.ExitStack() as responses,  # pooch leaves a refusal open
        ):
            download = pooch.HTTPDownloader(
                bar,
                chunk_size=2**18,
                timeout=TIMEOUT,
                hooks={"response": lambda each, **_: responses.enter_context(each)},
            )
            return Path(fetcher.fetch(name, downloader=download))
    except (requests.RequestException, ValueError) as error:  # or a wrong checksum
        offline = type(error) is not ValueError and not paths.data_copies(unpacked)
        raise (ConnectionError if offline else OSError)(
            f"{url} could not be downloaded in {TRIES} tries ({type(error).__name__}). "
            + _by_hand(unpacked)
            + (
                ' Or choose the bundled "digits", which need no download.'
                if md5
                else ""
            )
        ) from error


def _by_hand(name: str) -> str:
    damaged = [f"{path} is cut short or damaged. " for path in paths.data_copies(name)]
    return (
        f"{''.join(damaged)}Unpack the archive yourself as {paths.cache() / name}, or "
        f"as {name} under TEACHKIT_DATA."
    )


class _Bar(tqdm):
    def update(self, n: Any = 1) -> None:
        super().update(n)
        if tell := PROGRESS.get():
            tell(min(1.0, self.n / self.total) if self.total else 0.0, self.desc)
