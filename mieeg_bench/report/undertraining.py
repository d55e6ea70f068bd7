"""The signs that a network was not trained enough, from the records of its fits."""

from collections.abc import Iterator, Sequence
from math import nan
from statistics import fmean

from mieeg_bench.store import FoldRecord

# Each sign, with the sentence that says what it means and gives its cure.
SIGNS = {
    "cut short": "{} trained for a small part of the common recipe's length. "
    "Leave `max_epochs` and `patience` to the common recipe, or raise them.",
    "did not fit": "{} did not fit the training trials. "
    "Train for more epochs, or with another `lr`. The trials may also hold too little for it.",
    "still improving": "{} had not stopped improving when training ended. Raise `max_epochs`.",
    "kept first epoch": "{} kept the first epoch, which had the lowest validation loss. "
    "Lower `lr`, or use the common recipe with `validation: 0`.",
}
_FEW_STEPS, _FEW_EPOCHS = 0.25, 2
_FITTED, _MASTERED = 0.2, 0.95  # of the way from chance to a perfect score
_VALIDATION_GAIN, _TRAINING_GAIN = 0.01, 0.03  # in loss


def signs_of(fits: Sequence[FoldRecord], n_classes: int) -> list[str]:
    """Return the signs that at least half of a network's fits show."""
    shown = [sign for fit in fits if fit.curves for sign in _signs(fit, n_classes)]
    return [sign for sign in SIGNS if 2 * shown.count(sign) >= len(fits) > 0]


def _signs(fit: FoldRecord, n_classes: int) -> Iterator[str]:
    training, validation = (
        [loss for loss in fit.curves.get(name, ()) if loss is not None]
        for name in ("train_loss", "valid_loss")
    )
    score = nan if fit.train_score is None else fit.train_score
    progress = (n_classes * score - 1) / (n_classes - 1)
    is_mastered = progress >= _MASTERED
    stopped_itself = is_mastered and len(training) < fit.settled.get("max_epochs", 0)
    has_few_steps = (fit.steps or 0) < _FEW_STEPS * (fit.usual_steps or 0)
    if (has_few_steps or len(training) <= _FEW_EPOCHS) and not stopped_itself:
        yield "cut short"
    if progress < _FITTED:
        yield "did not fit"
    if len(validation) > 1:
        if fit.best_epoch == 1:
            yield "kept first epoch"
        elif (fit.best_epoch or 0) > 0.9 * len(validation) and _gain(validation) > _VALIDATION_GAIN:
            yield "still improving"
    elif len(training) > 1 and _gain(training) > _TRAINING_GAIN and not is_mastered:
        yield "still improving"


def _gain(losses: list[float]) -> float:
    """Return by how much the loss fell from the last tenth but one of the epochs to the last."""
    tenth = max(1, len(losses) // 10)
    return fmean(losses[-2 * tenth : -tenth]) - fmean(losses[-tenth:])
