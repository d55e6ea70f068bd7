"""A fold's trained pipeline, in formats that run no code when loaded."""

import json
import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from torch import Tensor

import mieeg_bench.pipelines  # noqa: F401  (imports the libraries whose estimators are known)
from mieeg_bench.core import objects
from mieeg_bench.core.access import Access
from mieeg_bench.core.digests import LIBRARIES
from mieeg_bench.core.imports import import_object
from mieeg_bench.core.trials import TrialInfo
from mieeg_bench.errors import InputError
from mieeg_bench.signal.region_modes import RegionModes
from mieeg_bench.store.damage import MODELS, DamagedFile, damaged_file
from mieeg_bench.store.migrations import UNSTORED_BUFFERS, network_settings
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.batches import Scaling
from mieeg_bench.training.ensemble import TangentAndNetwork
from mieeg_bench.training.networks import NetworkSpec, registry
from mieeg_bench.training.parts import learned_state, name_and_arguments
from mieeg_bench.training.settings import SETTLED
from mieeg_bench.training.source import Source

_NETWORK, _STEPS = MODELS
_PARTS = ("solver", "schedule", "loss")  # the training settings that may name a class
_LIBRARIES = ("sklearn.", "pyriemann.", "mne.decoding.", "moabb.pipelines.", "mieeg_bench.models.")
# Their packages do not import these, so a fresh process would not know their estimators.
_ON_DEMAND = {
    "mieeg_bench.models.symmetric.classifier",
    *(f"mne.decoding.{name}" for name in ("base", "csp", "ssd", "transformer", "xdawn")),
    *(f"moabb.pipelines.{name}" for name in ("classification", "csp")),
}


def save_model(
    folder: Path, pipeline: Pipeline, with_trials: bool = False, prefix: str = ""
) -> None:
    """Save a network with safetensors, and all other steps with skops.

    A network that trains again for each person can only do so if it is saved `with_trials`. The
    files' names start with `prefix`.
    """
    steps = [step for _, step in pipeline.steps]
    if isinstance(steps[-1], NetworkClassifier):
        (folder / f"{prefix}{_NETWORK}").write_bytes(_serialize(steps.pop(), with_trials))
    if steps:
        (folder / f"{prefix}{_STEPS}").write_bytes(_skops().dumps(steps))


def load_model(
    folder: Path, trusted: Collection[str] = (), device: str = "auto", prefix: str = ""
) -> Pipeline:
    """Return the pipeline. It predicts each class's position in the dataset's sorted classes.

    A class outside the known libraries is imported only if `trusted` lists it as `module.Class`.
    """
    if damaged := damaged_file(folder, MODELS):
        raise DamagedFile(damaged)
    steps, (network_file, steps_file) = [], (folder / f"{prefix}{name}" for name in MODELS)
    if steps_file.exists():
        steps += _load_steps(steps_file, steps_file.read_bytes(), trusted)
    if network_file.exists():
        steps.append(_load_network(network_file, trusted, device))
    if not steps:
        raise InputError(f"{folder} holds no model. Its record.json says why.")
    return make_pipeline(*steps)


def own_types(unfitted: BaseEstimator) -> set[str]:
    """Return what a run can trust in a model of this pipeline, whose code it imports anyway.

    That is what the pipeline holds, and the other classes of the packages that these come from.
    """
    steps, names = [step for _, step in getattr(unfitted, "estimator", unfitted).steps], set()
    if isinstance(steps[-1], NetworkClassifier):
        settings = _settings_of(steps.pop())
        names = {settings["network"], *_imported_to_adapt(settings)}
    if steps:
        names.update(_skops().get_untrusted_types(data=_skops().dumps(steps)))
    packages = {name.partition(".")[0] for name in names} - {*LIBRARIES, *sys.stdlib_module_names}
    return names | {
        f"{name}.{kind.__name__}"
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in packages
        for kind in vars(module).values()
        if isinstance(kind, type) and kind.__module__ == name
    }


def _skops() -> Any:
    """Import it late: it loads all of scikit-learn, and Dask, which a network alone can spare."""
    return import_module("skops.io")


def _load_steps(path: Path, content: bytes, trusted: Collection[str]) -> Any:
    types = _skops().get_untrusted_types(data=content)
    require_trust(path, [name for name in types if not _is_known(name)], trusted)
    return _skops().loads(content, trusted=types)


def _is_known(name: str) -> bool:
    """Accept the libraries' estimators, and none of the functions that their modules hold."""
    module, _, attribute = name.rpartition(".")
    if module in _ON_DEMAND:
        import_module(module)
    found = getattr(sys.modules.get(module), attribute, None)
    is_estimator = isinstance(found, type) and issubclass(found, BaseEstimator)
    return name == "numpy.dtype" or (is_estimator and name.startswith(_LIBRARIES))


def require_trust(path: Path, names: list[str], trusted: Collection[str]) -> None:
    """Refuse to import what a stored file names, unless the user has listed it."""
    if foreign := [name for name in names if name not in trusted]:
        raise InputError(
            f"{path} needs code that it names itself. If you trust that, pass trusted={foreign}, "
            "or each with --trust."
        )


def _serialize(classifier: NetworkClassifier, with_trials: bool) -> bytes:
    info, scaling = classifier.info_, classifier.scaling_
    tensors = _under("module", classifier.module_.state_dict())
    tensors |= {"mean": torch.tensor(scaling.mean), "deviation": torch.tensor(scaling.deviation)}
    settings = _settings_of(classifier)
    if isinstance(info.features, RegionModes):
        settings["model"] = {"max_iter": info.features.max_iter} | dict(classifier.model or {})
    if isinstance(classifier, TangentAndNetwork):
        content = bytearray(_skops().dumps(classifier.tangent_))
        tensors["tangent"] = torch.frombuffer(content, dtype=torch.uint8)
    description = {
        "settings": settings,
        "classes": classifier.classes_.tolist(),
        "ch_names": info.ch_names,
        "sfreq": info.sfreq,
        "n_times": info.n_times,
        "seen": getattr(classifier, "seen_", []),
        "n_people": classifier.n_people_,
    }
    if training := getattr(classifier, "training_", None):  # which older saved models lack
        description["settled"] = {name: getattr(training, name) for name in SETTLED}
        description["trunk"] = sorted(classifier.trunk_)
    if classifier.test_access != "none":
        description["adapting"] = {"test_access": classifier.test_access}
        if classifier.adaptation_ is not None:
            tensors |= _under("adaptation", learned_state(classifier.adaptation_))
        if with_trials and classifier.source_ is not None:
            tensors |= _under("source", classifier.source_.as_tensors())
            tensors |= _under("start", classifier.source_.start or {})
    # Copies, because safetensors refuses tensors that share memory.
    copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
    return save(copies, {"classifier": json.dumps(description)})


def _settings_of(classifier: NetworkClassifier) -> dict[str, Any]:
    settings = classifier.get_params() | {"device": "auto", "weights": None}
    return settings | {name: _by_name(settings[name]) for name in ("network", "adapt", *_PARTS)}


def _by_name(part: Any) -> Any:
    """Return a setting with `module.Class` in place of a class, or of a name for this session."""
    if isinstance(part, Mapping):
        return {**part, "name": _by_name(part["name"])}
    if isinstance(part, str) and part.startswith(objects.PREFIX):
        part = import_object(*part.rsplit(".", 1))
    return f"{part.__module__}.{part.__qualname__}" if isinstance(part, type) else part


def _under(group: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{group}.{name}": value for name, value in tensors.items()}


def _group(group: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Undo `_under`."""
    names = (name for name in tensors if name.startswith(f"{group}."))
    return {name.removeprefix(f"{group}."): tensors[name] for name in names}


def _load_network(path: Path, trusted: Collection[str], device: str) -> NetworkClassifier:
    with safe_open(path, "pt") as file:
        stored = json.loads(file.metadata()["classifier"])
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    network = stored["settings"]["network"]
    foreign = [] if network in registry() else [network]
    if "adapting" in stored:
        foreign += _imported_to_adapt(stored["settings"])
    require_trust(path, foreign, trusted)
    reads_modes = getattr(NetworkSpec(network).kind, "features_type", None) is RegionModes
    settings = network_settings(stored["settings"] | {"device": device}, reads_modes)
    info = TrialInfo(tuple(stored["ch_names"]), stored["sfreq"], stored["n_times"])
    classifier = (TangentAndNetwork if "tangent" in tensors else NetworkClassifier)(**settings)
    if isinstance(classifier, TangentAndNetwork):
        classifier.tangent_ = _load_steps(path, tensors.pop("tangent").numpy().tobytes(), trusted)
    classifier.n_people_, classifier.access_ = stored.get("n_people", 1), "none"
    classifier.assemble(info, np.array(stored["classes"]))
    classifier.scaling_ = Scaling(tensors.pop("mean").numpy(), tensors.pop("deviation").numpy())
    weights = _group("module", tensors)
    for name in UNSTORED_BUFFERS.keys() & classifier.module_.state_dict().keys():
        weights.setdefault(name, torch.tensor(UNSTORED_BUFFERS[name]))
    classifier.module_.load_state_dict(weights)
    stored |= stored.get("adapting", {})  # where format 5 has `settled` and `trunk`
    classifier.seen_ = stored.get("seen", [])
    if "settled" in stored:
        classifier.training_ = replace(classifier.settings, **stored["settled"])
        classifier.trunk_ = frozenset(stored["trunk"])
        classifier.restrain_trunk()
    if "adapting" in stored:
        _let_adapt(classifier, stored["test_access"], tensors)
    return classifier


def require_trust_to_train(
    path: Path, network: NetworkClassifier, trusted: Collection[str]
) -> None:
    """Refuse to train a loaded network further with parts that the user has not listed."""
    require_trust(path, _imported_to_adapt(_settings_of(network)), trusted)


def _imported_to_adapt(settings: dict[str, Any]) -> list[str]:
    """Return the `module.Class` names among a classifier's adaptation and its training's parts."""
    parts = [settings["adapt"], *(settings[name] for name in _PARTS)]
    parts += [(settings["paper"] or {}).get(name) for name in _PARTS]
    names = (name_and_arguments("adapt", part)[0] for part in parts if part)
    return [name for name in names if "." in name]


def _let_adapt(classifier: NetworkClassifier, access: Access, tensors: dict[str, Tensor]) -> None:
    """Restore what a fit leaves for adapting to a person."""
    classifier.access_ = access
    classifier.adaptation_ = classifier.new_adaptation()
    if classifier.adaptation_ is not None:
        classifier.adaptation_.load_state_dict(_group("adaptation", tensors), strict=False)
    if source := _group("source", tensors):
        start = _group("start", tensors) or None
        classifier.source_ = Source.of_tensors(source, classifier.info_, start)
