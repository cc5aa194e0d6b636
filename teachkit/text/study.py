"""Some messages, and the defences trained on them.

Each model is trained once, and then comes from the cache.
"""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pandas as pd
import safetensors.torch
import torch
from tqdm import tqdm

from teachkit._support import devices, model_cache, paths, provenance
from teachkit.text import fitting, pretrained
from teachkit.text.classifier import Classifier
from teachkit.text.corrector import Corrector, vocabulary
from teachkit.text.fitting import TextRecipe
from teachkit.text.messages import SAMPLE, load_messages, sms_collection, split_messages
from teachkit.text.pipeline import BACKOFFS, Pipeline

DEFAULT_BERT = "google/bert_uncased_L-2_H-128_A-2"
DEFENCES = {
    "none": "no defence",
    "augmentation": "data augmentation",
    "adversarial": "adversarial training",
    "keep": "scRNN, keep the word",
    "neutral": "scRNN, neutral word",
    "gsneutral": "scRNN, GSNeutral",
    "entropy": "CE − α·H, α = 1",
}
TRAINING_CODE = [
    f"text/{name}.py"
    for name in ("study", "fitting", "classifier", "corrector", "pretrained", "edits")
]
TRAINING_CODE += ["losses.py", "_support/hub.py"]
TRIES = {"augmentation": 1, "adversarial": 16}
Progress = Callable[[float, str], object]  # the share done, and of what


class Study:
    """`messages` are as from `load_messages`; by default, the SMS collection.

    `bert` is a name on Hugging Face, a folder, or None for a very small one with random
    weights.
    """

    def __init__(
        self,
        messages: pd.DataFrame | None = None,
        *,
        bert: str | Path | None = DEFAULT_BERT,
        seed: int = 0,
        device: str = "cpu",
        folder: Path | None = None,
    ) -> None:
        self.train, self.test = split_messages(
            sms_collection() if messages is None else messages
        )
        if self.train["label"].nunique() < 2:
            raise ValueError("training needs both ham and spam messages")
        self.bert = bert and str(Path(bert).resolve() if Path(bert).is_dir() else bert)
        self.seed = int(seed)
        self.device = devices.pick_device(device)
        self.notice = ""
        self.digest = hashlib.sha256(
            self.train[["label", "text"]].to_json().encode()
        ).hexdigest()
        self.folder = Path(folder or paths.cache() / "text")
        self._classifiers: dict[str, Classifier] = {}

    @classmethod
    def or_stand_in(cls) -> "Study":
        """The real study or, with no network, a stand-in whose `.notice` says so."""
        try:
            study = cls()
            if not study.ready("none"):
                pretrained.download(DEFAULT_BERT)
        except ConnectionError as error:
            study = cls(load_messages(SAMPLE), bert=None)
            study.notice = (
                "This is a stand-in: a few model-written messages, and a small BERT "
                "that was never pretrained. It shows how things work, and its "
                f"figures are not results. The cause: {error}"
            )
        return study

    def ready(self, defence: str) -> bool:
        """Whether `pipeline` has nothing to train."""
        models = ("none", "scrnn") if defence in BACKOFFS else (defence,)
        return all(self._place(model).exists() for model in models)

    def pipeline(
        self, defence: str = "none", *, progress: Progress | None = None
    ) -> Pipeline:
        """One of DEFENCES.

        Training, if there is any, reports to `progress`, or else shows a bar.
        """
        if defence not in DEFENCES:
            raise ValueError(
                f"unknown defence {defence!r}: choose from {', '.join(DEFENCES)}"
            )
        if defence in BACKOFFS:
            return Pipeline(
                self._classifier("none", progress), self._corrector(progress), defence
            )
        return Pipeline(self._classifier(defence, progress))

    def _classifier(self, name: str, progress: Progress | None) -> Classifier:
        def make(folder: Path, state: Path) -> None:
            source = self.bert and pretrained.download(self.bert)
            with self._seeded():
                model = (
                    pretrained.load(source)
                    if source
                    else pretrained.untrained(self.train["text"])
                )
            # A small BERT needs, and bears, larger steps.
            small = model.bert.config.hidden_size <= 256
            epochs, rate = (3, 5e-4 if small else 3e-5) if source else (50, 3e-3)
            recipe = TextRecipe(
                epochs, rate, TRIES.get(name, 0), alpha=float(name == "entropy")
            )
            loss = fitting.classifier_loss(model.to(self.device), recipe)
            self._fit(name, model, loss, recipe, state, progress)
            model.bert.save_pretrained(folder)
            model.tokenizer.save_pretrained(folder)

        folder = model_cache.ensure(self._place(name), make)
        if name not in self._classifiers:
            with model_cache.reading(folder):
                self._classifiers[name] = pretrained.load(folder).to(self.device)
        return self._classifiers[name]

    def _corrector(self, progress: Progress | None) -> Corrector:
        with self._seeded():
            model = Corrector(vocabulary(self.train["text"])).to(self.device)

        def make(file: Path, state: Path) -> None:
            self._fit(
                "scrnn",
                model,
                fitting.corrector_loss(model),
                TextRecipe(15, 0.03),
                state,
                progress,
            )
            weights = {
                name: tensor.cpu().clone()
                for name, tensor in model.state_dict().items()
            }
            safetensors.torch.save_file(weights, file)

        file = model_cache.ensure(self._place("scrnn"), make)
        with model_cache.reading(file):
            model.load_state_dict(safetensors.torch.load_file(file))
        return model.eval()

    def _fit(
        self,
        name: str,
        model: torch.nn.Module,
        loss: fitting.Loss,
        recipe: TextRecipe,
        state: Path,
        progress: Progress | None,
    ) -> None:
        title = "scRNN" if name == "scrnn" else f"BERT ({DEFENCES[name]})"
        layout = (
            f"Training {title}: {{percentage:3.0f}}%|{{bar}}| {{elapsed}}<{{remaining}}"
        )
        with tqdm(
            total=1,
            bar_format=layout,
            mininterval=1,
            leave=False,
            disable=progress is not None,
        ) as bar:

            def report(done: float) -> object:
                return progress(done, title) if progress else bar.update(done - bar.n)

            fitting.fit(
                model,
                loss,
                self.train,
                recipe,
                seed=self.seed,
                resume=state,
                progress=report,
            )

    def _place(self, name: str) -> Path:
        """Named for all that decides the model's weights, the code included."""
        source = self.bert if name != "scrnn" else None
        changed = (
            [
                file.stat().st_mtime
                for file in sorted(Path(source).glob("*.safetensors"))
            ]
            if source
            else []
        )
        code = provenance.fingerprint(*TRAINING_CODE)
        return model_cache.place(
            self.folder, name, [self.digest, source, changed, self.seed, code]
        )

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            yield
