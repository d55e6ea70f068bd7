"""Pretrained weights: where they are, what is known of them, and starting a network from them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from mieeg_bench.core.files import checksum
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError

HUB = "hf://"
# Those of `adapt`, of `train` and of braindecode.
_FILES = ("personal-network.safetensors", "network.safetensors", "model.safetensors")


@dataclass(frozen=True)
class Weights:
    """`origin` is a path, or a name on the hub. Only our own files say more than `arguments`."""

    origin: str
    file: Path
    arguments: dict[str, Any] = field(default_factory=dict)
    network: str | None = None
    trials: tuple[tuple[str, ...], float] | None = None  # their channels and rate
    card: Mapping[str, Any] = field(default_factory=dict)  # of a folder from `train`
    seen: frozenset[str] = frozenset()  # the people and recordings that they were trained on

    @classmethod
    def find(cls, name: str, folder: Path = Path()) -> "Weights":
        """Read what is known of the weights at a path from `folder`, or on the hub."""
        if name.startswith(HUB):
            origin, path = name, _download(name.removeprefix(HUB))
        else:
            origin = str(path := (folder / Path(name.replace("\\", "/")).expanduser()).resolve())
        file = _file_in(path)
        try:
            with safe_open(file, "pt") as opened:
                ours = json.loads((opened.metadata() or {}).get("classifier", "{}"))
            config, card = (_json(file.with_name(n)) for n in ("config.json", "decoder.json"))
        except (OSError, SafetensorError, ValueError):
            fault = "holds no network's weights" if path.exists() else "does not exist"
            raise InputError(
                f"weights: {path} {fault}. Name a network's folder from `train`, a safetensors "
                f"file, or a model on the hub as {HUB}braindecode/NAME. If they have moved, run "
                "the study with --moved OLD=NEW."
            ) from None
        if not ours:
            return cls(origin, file, config)
        settings, trials = ours["settings"], (tuple(ours["ch_names"]), ours["sfreq"])
        seen = frozenset(ours.get("seen", ()))
        return cls(origin, file, settings["model"] or {}, settings["network"], trials, card, seen)

    def in_words(self) -> str:
        """Describe them for the report."""
        name = self.origin if self.origin.startswith(HUB) else Path(self.origin).name
        learned = "whose training data are unknown"
        if self.card:
            learned = "trained on {n_trials:,} trials of {dataset}".format(**self.card["training"])
            steps = " (band {band} Hz, alignment {align})".format(**self.card["preprocessing"])
            learned += steps.replace("None", "none")
        return f"the weights {name} (SHA-256 {checksum(self.file)!s:.12}), {learned}"

    def check_trials(self, info: TrialInfo) -> None:
        """Refuse other channels or another rate than those of their training."""
        if self.trials and info.sfreq and self.trials != (info.ch_names, info.sfreq):
            names, sfreq = self.trials
            raise InputError(
                f"weights: they were trained at {sfreq:g} Hz on {', '.join(names)}, unlike these "
                "trials. State that rate and those channels under `trials`, or train them again "
                "with `train --for RECORDING`."
            )

    def load_trunk(self, module: nn.Module, head: set[str]) -> None:
        """Refuse unless every weight outside the head is there, so that none stays random."""
        stored = load_file(self.file)
        if self.network:
            stored = {name.removeprefix("module."): value for name, value in stored.items()}
        stored = _renamed_by(module, stored)
        learned = {name for name, _ in module.named_parameters()}
        trunk = {}
        for name, value in module.state_dict().items():
            if name in head or (name not in stored and name not in learned):
                continue
            if name.endswith("temporal_embedding") and name in stored:  # LaBraM's, for up to 15 s
                stored[name] = stored[name][:, : value.shape[1]]
            if name not in stored or stored[name].shape != value.shape:
                found = f"one of shape {tuple(stored[name].shape)}" if name in stored else "none"
                raise InputError(
                    f"weights: {type(module).__name__} needs {name} of shape {tuple(value.shape)}, "
                    f"and {self.file} has {found}. Use the network, `model` arguments, channels "
                    "and window that they were trained with."
                )
            trunk[name] = stored[name]
        if not trunk:
            raise InputError("weights: this network is all head, so none of them would be used.")
        module.load_state_dict(module.state_dict() | trunk)


def _renamed_by(module: nn.Module, stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the weights under the names that the module's `load_state_dict` gives them.

    A model renames those of its authors' code or of its earlier versions there. Nothing is loaded.
    """
    renamed: dict[str, Tensor] = {}

    def take(_module: nn.Module, weights: dict[str, Tensor], *_: object) -> None:
        renamed.update(weights)
        weights.clear()

    with module.register_load_state_dict_pre_hook(take):
        module.load_state_dict(stored, strict=False)
    return renamed


def _file_in(path: Path) -> Path:
    """Return a folder's file of weights. Any other path stands for itself."""
    names = [file.name for file in path.glob("*.safetensors")]
    return path / _choose_file(names, str(path)) if names else path


def _choose_file(names: list[str], place: str) -> str:
    usual = [name for name in _FILES if name in names]
    if not usual and len(names) > 1:
        choices = ", ".join(f"{place}/{name}" for name in sorted(names))
        raise InputError(f"weights: {place} has several files of weights. Name one: {choices}.")
    return (usual or names)[0]


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _download(name: str) -> Path:
    """Fetch `owner/repository[/file][@revision]`: one file of weights, and its `config.json`."""
    try:
        import huggingface_hub as hub
    except ImportError:
        raise InputError('weights: the hub needs `pip install "mieeg-bench[hub]"`.') from None
    place, _, revision = name.partition("@")
    parts = place.split("/")
    repository, file = "/".join(parts[:2]), "/".join(parts[2:])

    def fetch(file: str) -> Path:
        files = [file, str(PurePosixPath(file).with_name("config.json"))]
        folder = hub.snapshot_download(repository, revision=revision or None, allow_patterns=files)
        return Path(folder, file)

    try:
        if (path := fetch(file or _FILES[-1])).is_file():
            return path
        listed = hub.list_repo_files(repository, revision=revision or None)
        names = [other for other in listed if other.endswith(".safetensors")]
        if file or not names:
            raise FileNotFoundError(f"its safetensors files are: {', '.join(names) or 'none'}")
        return fetch(_choose_file(names, HUB + repository))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = re.sub(r"\s+", " ", str(error))
        raise InputError(
            f"weights: {name} could not be fetched ({cause:.200}). Check the name, or download its "
            "safetensors file and config.json into a folder and name that."
        ) from None
