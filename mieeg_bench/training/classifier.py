"""The classifier that pipelines name."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mieeg_bench.core.electrodes import canonical_order
from mieeg_bench.core.inputs import Input, as_trials
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.core.trials import TrialInfo, Trials
from mieeg_bench.errors import InputError
from mieeg_bench.training.adaptation import access_of
from mieeg_bench.training.adapting import adapted_copy, predict_adapting
from mieeg_bench.training.assembled import AssembledNetwork
from mieeg_bench.training.augmentation import Augmentation, check_augment, needs_plain_trials
from mieeg_bench.training.batches import (
    Scaling,
    Split,
    people_of,
    split_validation,
)
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.parts import check_together
from mieeg_bench.training.settling import settle_and_train
from mieeg_bench.training.source import Source


class NetworkClassifier(ClassifierMixin, AssembledNetwork):
    """Train a braindecode network on trials from a paradigm, `Epochs` or an array.

    Channels are matched by name where the input has names. A network with a method
    `fit_constants(batches)` gets the training trials once before the first epoch, without labels.

    The parameters from `recipe` to `threads` are the keys of a study's `training`. The recipe gives
    each that is left at "auto". The defaults below are those of the common recipe, which
    docs/training.md describes.

    Parameters
    ----------
    network : str or class
        A name in braindecode's registry, `module.Class`, or a class.
    model : dict
        The network's own arguments. Those that describe the data are filled in.
    recipe : "common" or "paper"
        "paper" is plain Adam at a constant 0.001 for up to 200 epochs, with a `validation` of 0.2
        and a `patience` of 50. It has no weight decay, label smoothing, class weights, shifts, sign
        flips or channel mixing. The settings in `paper` then replace these.
    solver : str or dict
        The optimiser: "adamw" by default, another class of `torch.optim`, or `module.Class`.
        Arguments that are no setting here stand beside `name`: `{name: SGD, momentum: 0.9}`.
    lr : float
        The highest learning rate. By default each fit finds its own.
    betas : two floats
        For an optimiser that has them. The default is `[0.9, 0.999]`.
    weight_decay : float, dict or None
        0.05 with AdamW, and otherwise None. None is no decay, except that ATCNet then has its
        authors' `{conv: 0.018, dense: 1.0}`.
    schedule : str or dict
        "one_cycle" by default, "cosine" or "constant". A class of `torch.optim.lr_scheduler`, or
        `module.Class`, moves once an epoch: `{name: StepLR, step_size: 20}`. `ReduceLROnPlateau`
        watches the validation loss, or else the training loss.
    loss : str or dict
        "CrossEntropyLoss" by default, another loss of `torch.nn`, or `module.Class` for a
        `torch.nn.Module`: `{name: my_losses.Focal, gamma: 2}`. It gets the logits and the class
        indices. Its own parameters train with the network's.
    label_smoothing : float
        0.1, or 0 with another `loss`.
    class_weights : "balanced", list or None
        "balanced", or None with another `loss`. A list has the classes in alphabetical order.
    weight_averaging : float
        Keep the mean weights and running statistics of this last share of the epochs. The default
        is 0. It excludes `validation`.
    time_shift : float
        The largest random roll of a training trial, as a share of its length. By default 0.25 for
        rhythms, where the median channel has under 5 % of its power below 3 Hz, and otherwise 0.
    sign_flip : bool
        Give half the training trials the opposite sign. By default true for rhythms.
    channel_mixing : float
        How strongly each training trial's channels are mixed at random. By default 0.8 if the
        network memorises, and otherwise 0. Matrices and bare arrays are never rolled, flipped or
        mixed.
    mirror_mean : bool
        With "mirror", predict from the mean logits of a trial and its mirror image. True by
        default.
    batch_size : int
        The largest batch, 32 by default. Batches are of near-equal size, and no trial is dropped.
    max_epochs : int
        By default enough for 35·√n steps on n trials, and at least 300 steps and ten epochs.
    min_epochs : int
        The fewest epochs, 0 by default. `patience` counts from there, or from the end of the
        warm-up.
    patience : int or None
        Stop after this many epochs without a lower validation loss. None by default. Stating it
        turns on a `validation` of 0.2.
    validation : float
        The share of the training data that chooses the epoch of lowest loss. It takes whole
        subjects if there are five or more, and otherwise a share of each class. The default, 0,
        keeps the last epoch.
    standardize : bool
        Z-score each channel with the unaugmented training trials' statistics. True by default.
    threads : int
        CPU threads, 1 by default. The last digits of gradients depend on it, so it is never
        automatic.
    paper : dict
        The training settings of the network's authors.
    weights : str
        Pretrained weights for all but the head: a folder from `train`, a safetensors file, or
        `hf://` and a name on the hub.
    freeze : str
        "all_but_head" keeps the pretrained weights as they are.
    trunk_lr : float
        Otherwise their learning rate, as a share of the head's.
    native_input : bool
        Whether a foundation model gets the rate, unit and cap of its pretraining.
    adapt : str, class or dict
        "batch_norm", "mcc", "t_time", `module.Class` or a class, or `name` with its arguments.
        A copy is then adapted to each person whose trials are predicted. MOABB names no people, so
        there the trials of one call count as one person's. See docs/adaptation.md.
    augment : list of str
        Any of "segments" and "mirror", each applied to half the trials of every batch.
    class_names : list of str
        The sorted names whose positions `y` holds, if it is numbers. "mirror" needs them.
    device : str
        "auto" (a CUDA GPU if there is one), "cpu", "cuda", "cuda:N" or "mps".
    random_state : int
        Seeds the weights, the batches, dropout, augmentation and the validation cut.
    """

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
        settings = self.settings
        check_together(settings)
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
                f"{self.network} needs channel names, and got a bare array. Pass `Epochs` or "
                "`with_channels(X, names, sfreq)`, and put no step before it that drops the names."
            )
        names = tuple(info.ch_names[index] for index in canonical_order(info.ch_names))
        Augmentation(self.augment, self._names_of(classes), names)  # which checks them
        people = people_of(trials)
        self.n_people_, self.trunk_, self.source_ = int(people.max()) + 1, frozenset(), None
        self.access_ = access_of(self.spec.kind, settings.loss, self.adapt)
        with self.reproducibly():
            self.assemble(replace(info, ch_names=names), classes)
            self.adaptation_ = self.trainer_.adaptation = self.new_adaptation()
            if self.weights is not None:
                self.start_from_weights()
            plain, trials = self._plain_to_join(trials, info), self._conform(trials, self.info_)
            split = split or Split(
                *split_validation(indices, trials.subjects, settings.validation, self.random_state)
            )
            if settings.standardize and not self.spec.native:
                self.scaling_ = Scaling.fit(trials, split.train)
            with self.trunk_statistics():
                settle_and_train(self, Source(trials, indices, people, split, plain), checkpoint)
        if self.adaptation_ is not None:
            self.adaptation_ = self.trainer_.trained_adaptation.cpu()  # for pickles
            self.trainer_.adaptation = None
        history, self.steps_ = self.trainer_.history, self.trainer_.steps
        self.curves_ = {name: [epoch[name] for epoch in history] for name in history[-1]}
        return self

    def predict_proba(self, X: Input) -> np.ndarray:
        """Return the probabilities (trials, classes), in the order of `classes_`.

        If it adapts, a copy is adapted to each person in `X.subjects`, or else to all of `X`. A
        person's trials must then be in their order in time. The classifier stays as it is.
        """
        check_is_fitted(self, "trainer_")
        if self.test_access != "none":
            return predict_adapting(self, X)
        with self.reproducibly():
            return self.decode(X)

    def adapted_to(self, X: Input) -> Self:
        """Return a copy that has used one person's unlabelled trials, and will not do so again.

        What learns after each trial still does so as it predicts. Any classifier whose
        `test_access` is not "unlabelled" returns itself.
        """
        if self.test_access != "unlabelled":
            return self
        with self.reproducibly():
            adapted = adapted_copy(self, X)
            if not np.allclose(deepcopy(adapted).decode(X), adapted.decode(X), atol=1e-4):
                raise InputError(
                    "adapt: a copy of the adapted network predicts otherwise, and calibration "
                    "tunes a copy. Keep what the method learns in the network's weights or buffers."
                )
        return adapted

    def predict(self, X: Input) -> np.ndarray:
        """Return each trial's likeliest class."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _plain_to_join(self, X: Input, info: TrialInfo) -> Trials | TrialSet | None:
        """Return the plain trials in the network's channel order, if augmentation needs them."""
        if not needs_plain_trials(self.augment, self.info_.features):
            return None
        if info.features is not None:
            raise InputError(
                "`segments` cuts signals, but the paradigm gives matrices. Use `ImageryTrials`: "
                f"{self.network} then computes its own."
            )
        return self._conform(X, replace(self.info_, features=None))
