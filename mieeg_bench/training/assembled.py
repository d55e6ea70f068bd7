"""A network with its settings: building it, giving it trials, and copying it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
import torch
from sklearn.base import BaseEstimator
from torch import nn

from mieeg_bench.core.access import Access
from mieeg_bench.core.inputs import Input, as_trials
from mieeg_bench.core.resources import thread_pools
from mieeg_bench.core.schema import checked
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials, with_features
from mieeg_bench.errors import InputError
from mieeg_bench.training.adaptation import access_of, build_adaptation, trains_with_target
from mieeg_bench.training.augmentation import Augmentation
from mieeg_bench.training.batches import (
    Batches,
    Scaling,
    as_in_training,
)
from mieeg_bench.training.devices import exact_cudnn, torch_threads
from mieeg_bench.training.mirror import Mirror
from mieeg_bench.training.networks import NetworkSpec
from mieeg_bench.training.parts import frozen_statistics
from mieeg_bench.training.settings import Training
from mieeg_bench.training.source import Source
from mieeg_bench.training.weights import Weights


@dataclass(repr=False, eq=False)
class AssembledNetwork(BaseEstimator, Training):
    """What training and adapting work on. `NetworkClassifier` adds both, and has the docs."""

    network: str | type[nn.Module] = "EEGNet"
    model: Mapping[str, Any] | None = None
    _: KW_ONLY
    paper: Mapping[str, Any] | None = None
    weights: str | None = None
    freeze: str = "none"
    trunk_lr: float = 0.3
    native_input: bool = True
    adapt: str | type[nn.Module] | Mapping[str, Any] | None = None
    augment: Sequence[str] = ()
    class_names: Sequence[str] | None = None
    device: str = "auto"
    random_state: int = 2024

    if TYPE_CHECKING:  # a fit sets these, and they are no arguments
        training_: Training = field(init=False)
        best_epoch_: int | None = field(init=False)
        train_score_: float = field(init=False)

    # Until a fit or a saved model says otherwise.
    n_people_ = 1  # in training
    trunk_ = frozenset[str]()  # the names of the pretrained weights
    adaptation_ = cast(Any, None)
    source_ = cast(Source | None, None)  # the trials on which it trains again for each person
    twin_ = cast(Any, None)  # of an adapted copy: the one adapted to the person's mirror image
    access_ = cast(Access | None, None)  # so that a saved model need not import its loss to tell

    @property
    def spec(self) -> NetworkSpec:
        """The network with its arguments."""
        return NetworkSpec(self.network, self.model or {}, self.native_input, self.n_people_)

    @property
    def settings(self) -> Training:
        """The training settings as the recipe completes them. `training_` is what a fit used."""
        return self.completed(self.paper)

    @property
    def test_access(self) -> Access:
        """What it uses of a tested person's other trials: "none", "causal" or "unlabelled"."""
        return self.access_ or access_of(self.spec.kind, self.settings.loss, self.adapt)

    @property
    def trains_with_target(self) -> bool:
        """Whether it trains again for each person, and so needs its training trials to predict."""
        if self.test_access != "unlabelled":
            return False
        return trains_with_target(self.spec.kind, self.settings.loss, self.adapt)

    def start_from_weights(self) -> None:
        """Load the trunk of the assembled network, and slow it down or freeze it."""
        checked("freeze", self.freeze, Literal["none", "all_but_head"], "none or all_but_head")
        weights = Weights.find(str(self.weights))
        weights.check_trials(self.info_)
        plain = replace(self.info_, features=None)
        head = self.spec.head(self.module_, plain, len(self.classes_))
        weights.load_trunk(self.module_, head)
        self.trunk_ = frozenset(self.module_.state_dict()) - head
        self.restrain_trunk()

    def restrain_trunk(self) -> None:
        """Slow down or freeze the pretrained parameters, if there are any."""
        trunk = [value for name, value in self.module_.named_parameters() if name in self.trunk_]
        if self.freeze == "all_but_head":
            for value in trunk:
                value.requires_grad_(False)
        self.trainer_.lr_shares = dict.fromkeys(trunk, self.trunk_lr)

    def trunk_statistics(self) -> AbstractContextManager[None]:
        """Keep the running statistics of a frozen trunk inside the block."""
        if self.freeze != "all_but_head":
            return nullcontext()
        layers = self.module_.named_modules()
        norms = [layer for name, layer in layers if f"{name}.running_mean" in self.trunk_]
        return frozen_statistics(nn.ModuleList(norms))

    def augmentation(self) -> Augmentation:
        """Return what `augment` names, for the assembled network's classes and channels."""
        return Augmentation(self.augment, self._names_of(self.classes_), self.info_.ch_names)

    def new_adaptation(self) -> Any:
        """Return what `adapt` names, untrained, for the assembled network. It may be None."""
        return build_adaptation(self.adapt, self.module_, len(self.classes_), self.n_people_)

    def assemble(self, info: TrialInfo, classes: np.ndarray) -> Self:
        """Build the untrained network for such trials, to be trained or given stored weights."""
        from mieeg_bench.training.trainer import Trainer  # and with it braindecode

        self.module_ = self.spec.build(info, len(classes))
        self.info_ = replace(info, features=self.spec.features_of(self.module_))
        self.classes_ = classes
        self.scaling_ = Scaling.identity(len(info.ch_names))
        self._mirroring = None
        if "mirror" in self.augment and self.settings.mirror_mean:
            self._mirroring = Augmentation(["mirror"], self._names_of(classes), info.ch_names)
        self.trainer_: Trainer = Trainer(
            self.module_, self.spec.device(self.device), self.settings.batch_size, self.n_people_
        )
        return self

    def batches(self, X: Input) -> Batches:
        """Return any trials as the network reads them: its channels, its features, its scaling.

        Their classes are all the first.
        """
        trials = self._conform(X, self.info_)
        return Batches(trials, np.zeros(len(trials), int), np.arange(len(trials)), self.scaling_)

    def decode(self, X: Input) -> np.ndarray:
        """Predict with the network as it is: without adapting, and without setting seeds and
        thread pools, which outlasts a single trial.
        """
        twin = self.twin_ and self.twin_.module_
        logits = self.trainer_.logits(self.batches(X), self.mirror(), twin).cpu()
        if not logits.isfinite().all():
            raise FloatingPointError("The network's output is not finite. Lower `lr`.")
        return logits.double().softmax(1).numpy()

    def mirror(self) -> Mirror | None:
        """Return the mirror through which trials are also predicted, if training used one."""
        if self._mirroring is None:
            return None
        return Mirror(self._mirroring, self.info_, self.scaling_, self.module_)

    def __getstate__(self) -> dict[str, Any]:
        """Keep the weights alone: torch cannot pickle layers with a norm constraint."""
        state = dict(super().__getstate__())
        if state.pop("trainer_", None) is not None:
            weights = state.pop("module_").state_dict()
            state["state_dict"] = {name: value.cpu() for name, value in weights.items()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        weights = state.pop("state_dict", None)
        super().__setstate__(state)
        if weights is not None:
            self.assemble(self.info_, self.classes_).module_.load_state_dict(weights)
            self.scaling_ = state["scaling_"]

    def _names_of(self, classes: np.ndarray) -> list[str]:
        if "mirror" not in self.augment or classes.dtype.kind in "OSU":
            return classes.astype(str).tolist()
        names = list(self.class_names or ())
        if names != sorted(set(names)) or not set(classes.tolist()) <= set(range(len(names))):
            raise InputError(
                f"`mirror` must know what the labels {classes.tolist()} stand for. Pass names as "
                "labels, or list all classes alphabetically, as MOABB numbers them from 0: "
                "class_names=['feet', 'left_hand', 'right_hand']."
            )
        return [names[int(index)] for index in classes]

    @staticmethod
    def _conform(X: Input, wanted: TrialInfo) -> Trials | TrialSet:
        """Bring trials into this channel order and form. Those that have it stay in their files."""
        trials, given = as_trials(X)
        if given == wanted:
            return trials
        if isinstance(trials, TrialSet):
            if given.centring:  # only a set knows the sessions on which features are centred
                trials = trials.with_features(wanted.features)
            trials = trials.load(np.float32)
        trials = as_in_training(trials, wanted)
        if given.n_times != wanted.n_times:
            raise InputError(
                f"The network takes {wanted.n_times} samples, not {given.n_times}. "
                "Cut all trials alike."
            )
        return with_features(trials, wanted.features)

    @contextmanager
    def reproducibly(self) -> Iterator[None]:
        """Fix the seed and the threads, and give the caller's back afterwards."""
        device = torch.device(self.spec.device(self.device))
        gpus = [] if device.type == "cpu" else [device.index or 0]
        with (
            torch_threads(self.threads),
            thread_pools().limit(limits=self.threads),
            torch.random.fork_rng(gpus, device_type=device.type),
            exact_cudnn(device),
        ):
            torch.manual_seed(self.random_state)
            yield
