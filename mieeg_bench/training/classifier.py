"""The classifier that pipelines name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import recall_score
from sklearn.utils.validation import check_is_fitted
from torch import nn

from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.core.inputs import Input, as_trials
from mieeg_bench.core.resources import thread_pools
from mieeg_bench.core.schema import checked
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials, pick_channels, with_features
from mieeg_bench.errors import InputError
from mieeg_bench.training.augmentation import Augmentation, check_augment, needs_plain_trials
from mieeg_bench.training.augmented_batches import augmented
from mieeg_bench.training.batches import Batches, EvenLoader, Scaling
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.devices import exact_cudnn
from mieeg_bench.training.jitter import jitter_for
from mieeg_bench.training.learning_rate import find_rate, second_rate
from mieeg_bench.training.networks import NetworkSpec
from mieeg_bench.training.parts import class_weights, frozen_statistics
from mieeg_bench.training.recipes import (
    AUTO,
    TRAINING_SETTINGS,
    Part,
    Training,
    n_epochs,
    resolve_training,
)
from mieeg_bench.training.settings import check_together, check_training
from mieeg_bench.training.validation import Split, split_validation
from mieeg_bench.training.weights import Weights

TRUNK_LR = 0.3
_MOST_SCORED = 256


@dataclass(repr=False, eq=False)
class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """Train a braindecode network on trials from a paradigm, `Epochs` or an array.

    Channels are matched by name where the input has names.

    Parameters
    ----------
    network : a name in braindecode's registry, `module.Class`, or a class.
    model : the network's own arguments. Those that describe the data are filled in.
    recipe : "common", or "paper" for plain Adam with the changes in `paper`. It gives each of the
        training settings, from `solver` to `standardize`, that is left at "auto".
        docs/training.md explains them.
    paper : the training settings of the network's authors.
    weights : pretrained weights for all but the head: a folder from `train`, a safetensors file,
        or `hf://` and a name on the hub.
    freeze : "all_but_head" keeps them as they are.
    trunk_lr : otherwise their learning rate, as a share of the head's.
    native_input : whether a foundation model gets the rate, unit and cap of its pretraining.
    augment : any of "segments" and "mirror", each applied to half the trials of every batch.
    class_names : the sorted names whose positions `y` holds, if it is numbers. "mirror" needs them.
    threads : CPU threads. The last digits of gradients depend on it, so it is never automatic.
    device : "auto" (a CUDA GPU if there is one), "cpu", "cuda", "cuda:N" or "mps".
    random_state : seeds the weights, the batches, dropout, augmentation and the validation cut.
    """

    is_alone = True  # whether the network is all that sees the trials

    network: str | type[nn.Module] = "EEGNet"
    model: Mapping[str, Any] | None = None
    _: KW_ONLY
    recipe: str = "common"
    paper: Mapping[str, Any] | None = None
    solver: Part = AUTO
    lr: float | str = AUTO
    betas: Sequence[float] | str = AUTO
    weight_decay: float | dict[str, float] | str | None = AUTO
    schedule: Part = AUTO
    loss: Part = AUTO
    label_smoothing: float | str = AUTO
    class_weights: Sequence[float] | str | None = AUTO
    weight_averaging: float | str = AUTO
    time_shift: float | str = AUTO
    sign_flip: bool | str = AUTO
    batch_size: int | str = AUTO
    max_epochs: int | str = AUTO
    patience: int | str | None = AUTO
    min_epochs: int | str = AUTO
    validation: float | str = AUTO
    standardize: bool | str = AUTO
    weights: str | None = None
    freeze: str = "none"
    trunk_lr: float = TRUNK_LR
    native_input: bool = True
    augment: Sequence[str] = ()
    class_names: Sequence[str] | None = None
    threads: int = 1
    device: str = "auto"
    random_state: int = 2024

    @property
    def spec(self) -> NetworkSpec:
        return NetworkSpec(self.network, self.model or {}, self.native_input)

    @property
    def settings(self) -> Training:
        """The training settings as the recipe completes them. `training_` is what a fit used."""
        check_training({name: getattr(self, name) for name in TRAINING_SETTINGS})
        check_training(self.paper or {})
        return resolve_training(vars(self))

    def fit(
        self,
        X: Input,
        y: Sequence[Any] | np.ndarray,
        checkpoint: Checkpoint | None = None,
        split: Split | None = None,
    ) -> Self:
        """Train. With a `checkpoint`, go on from the epoch that it holds, and keep it current.

        A `split` takes the place of the validation cut.
        """
        check_together(settings := self.settings)
        check_augment(self.augment)
        trials, info = as_trials(X)
        classes, indices = np.unique(np.asarray(y), return_inverse=True)
        if indices.shape != (len(trials),) or len(classes) < 2:
            raise InputError(
                f"Got {len(trials)} trials and {indices.size} labels of {len(classes)} classes. "
                "Training needs one label a trial, and at least two classes."
            )
        if not info.sfreq and self.spec.reads_features:
            raise InputError(
                f"{self.network} needs channel names, and got a bare array. Pass a paradigm's "
                "trials or `Epochs`, and put no step before it that drops the names."
            )
        names = tuple(info.ch_names[index] for index in canonical_order(info.ch_names))
        augmentation = Augmentation(self.augment, self._names_of(classes), names)
        with self._reproducibly(), ExitStack() as frozen:
            self.assemble(replace(info, ch_names=names), classes)
            if self.weights is not None:
                self.start_from_weights()
                if self.freeze == "all_but_head":
                    frozen.enter_context(frozen_statistics(self.module_))
            plain, trials = self._plain_to_join(trials), self._conform(trials)
            train, valid, copies = split or Split(
                *split_validation(indices, trials.subjects, settings.validation, self.random_state)
            )
            if settings.standardize and not self.spec.native:
                self.scaling_ = Scaling.fit(trials, train)
            originals = Batches(trials, indices, train, self.scaling_)
            if fit_constants := getattr(self.module_, "fit_constants", None):  # as GraphCSPNet has
                fit_constants(x for x, _ in EvenLoader(originals, settings.batch_size))
            batches = Batches(trials, indices, np.concatenate([train, copies]), self.scaling_)
            jitter = jitter_for(batches, settings)
            epochs = n_epochs(settings, len(batches))
            settings = replace(settings, max_epochs=epochs, **asdict(jitter))
            if self.augment or jitter:
                batches = augmented(batches, augmentation, self.module_, plain, jitter)
            counts = np.bincount(indices[batches.rows], minlength=len(classes))
            weights = class_weights(settings, (counts + counts[augmentation.opposite]) / 2)
            batches.hold_on(self.trainer_.device)
            if settings.lr == AUTO:
                found = find_rate(self.trainer_, batches, settings, weights, self.random_state)
                settings = replace(settings, lr=found)
            held_out = Batches(trials, indices, valid, self.scaling_).hold_on(self.trainer_.device)
            start = deepcopy(self.module_.state_dict())
            self.best_epoch_ = self.trainer_.run(batches, held_out, settings, weights, checkpoint)
            self.train_score_ = self._score_on(originals)
            if rate := second_rate(self.settings, settings.lr, self.train_score_, len(classes)):
                self.module_.load_state_dict(start)
                settings = replace(settings, lr=rate)
                self.best_epoch_ = self.trainer_.run(batches, held_out, settings, weights)
                self.train_score_ = self._score_on(originals)
            self.training_, self.steps_ = settings, self.trainer_.steps_
        history = self.trainer_.history
        self.curves_ = {name: history[:, name] for name in history[0] if name != "batches"}
        return self

    def start_from_weights(self) -> None:
        """Load the trunk of the assembled network, and slow it down or freeze it."""
        checked("freeze", self.freeze, Literal["none", "all_but_head"], "none or all_but_head")
        (weights := Weights.find(str(self.weights))).check_trials(self.info_)
        plain = replace(self.info_, features=None)
        head = self.spec.head(self.module_, plain, len(self.classes_))
        weights.load_trunk(self.module_, head)
        trunk = [value for name, value in self.module_.named_parameters() if name not in head]
        for value in trunk if self.freeze == "all_but_head" else ():
            value.requires_grad_(False)
        self.trainer_.shares_of_lr_ = dict.fromkeys(trunk, self.trunk_lr)

    def _score_on(self, batches: Batches) -> float:
        """Return the balanced accuracy on some of these trials, without dropout or augmentation."""
        rows = np.random.default_rng(0).permutation(batches.rows)[:_MOST_SCORED]
        logits = self.trainer_.forward(Batches(batches.trials, batches.y, rows, self.scaling_))
        y = batches.y[rows]
        return float(recall_score(y, logits.argmax(1), labels=np.unique(y), average="macro"))

    def assemble(self, info: TrialInfo, classes: np.ndarray) -> Self:
        """Build the untrained network for such trials, to be trained or given stored weights."""
        from mieeg_bench.training.trainer import Trainer  # and with it braindecode

        self.module_ = self.spec.build(info, len(classes))
        self.info_ = replace(info, features=self.spec.features_of(self.module_))
        self.classes_ = classes
        self.scaling_ = Scaling.identity(len(info.ch_names))
        self.trainer_ = Trainer(
            self.module_,
            batch_size=self.settings.batch_size,
            iterator_valid=EvenLoader,
            callbacks="disable",
            device=self.spec.device(self.device),
            verbose=0,
        ).initialize()
        return self

    def predict_proba(self, X: Input) -> np.ndarray:
        check_is_fitted(self, "trainer_")
        with self._reproducibly():
            trials = self._conform(as_trials(X)[0])
            rows = np.arange(len(trials))
            logits = self.trainer_.forward(Batches(trials, rows, rows, self.scaling_))
        if not logits.isfinite().all():
            raise FloatingPointError("The network's output is not finite. Lower `lr`.")
        return logits.double().softmax(1).numpy()

    def predict(self, X: Input) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __getstate__(self) -> dict[str, Any]:
        """Keep the weights alone: torch cannot pickle layers with a norm constraint."""
        state = dict(super().__getstate__())
        if state.pop("trainer_", None) is not None:
            weights = state.pop("module_").state_dict()
            state["state_dict"] = {name: value.cpu() for name, value in weights.items()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_older = isinstance(state.get("weights"), dict)
        weights = state.pop("weights" if is_older else "state_dict", None)
        # Stored models lack the settings that came after them.
        defaults = type(self)(recipe="paper", native_input=False).get_params()
        super().__setstate__(defaults | state)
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

    def _plain_to_join(self, trials: Trials | TrialSet) -> Trials | TrialSet | None:
        """Return the plain trials in the network's channel order, if augmentation needs them."""
        if not needs_plain_trials(self.augment, self.info_.features):
            return None
        assert trials.info is not None
        if trials.info.features is not None:
            raise InputError(
                "`segments` cuts signals, but the paradigm gives matrices. Use `ImageryTrials`: "
                f"{self.network} then computes its own."
            )
        if isinstance(trials, TrialSet):
            if trials.info.ch_names == self.info_.ch_names:
                return trials
            trials = trials.load(np.float32)
        return pick_channels(trials, self.info_.ch_names)

    def _conform(self, trials: Trials | TrialSet) -> Trials | TrialSet:
        """Bring trials into the channel order and the form that the network was built for."""
        given, wanted = trials.info, self.info_
        assert given is not None
        if bool(given.sfreq) != bool(wanted.sfreq):
            raise InputError(
                "Only one of the training and the test trials has channel names. "
                "Pass both in the same form."
            )
        if (given.sfreq, given.n_times) != (wanted.sfreq, wanted.n_times):
            raise InputError(
                f"The network takes {wanted.n_times} samples at {wanted.sfreq:g} Hz, not "
                f"{given.n_times} at {given.sfreq:g} Hz. Cut all trials alike."
            )
        if not given.sfreq and given.ch_names != wanted.ch_names:
            raise InputError(
                f"The network takes {len(wanted.ch_names)} channels, not {len(given.ch_names)}."
            )
        if isinstance(trials, TrialSet):
            if given == wanted:
                return trials
            trials = trials.load(np.float32)
        return with_features(pick_channels(trials, wanted.ch_names), wanted.features)

    @contextmanager
    def _reproducibly(self) -> Iterator[None]:
        """Fix the seed and the threads, and give the caller's back afterwards."""
        device = torch.device(self.spec.device(self.device))
        gpus = [] if device.type == "cpu" else [device.index or 0]
        threads = torch.get_num_threads()
        with (
            thread_pools().limit(limits=self.threads),
            torch.random.fork_rng(gpus, device_type=device.type),
            exact_cudnn(device),
        ):
            torch.set_num_threads(self.threads)
            torch.manual_seed(self.random_state)
            try:
                yield
            finally:
                torch.set_num_threads(threads)
