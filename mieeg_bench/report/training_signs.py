"""The signs that a network was not trained enough, or that it memorised its training trials."""

from collections.abc import Iterator, Sequence
from math import nan
from statistics import fmean

import pandas as pd

from mieeg_bench.stats.subjects import standard_error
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
# Shares of the way from chance to a perfect score.
_FITTED, _NEARLY_ALL, _MASTERED, _FAR_FEWER = 0.2, 0.9, 0.95, 0.4
_VALIDATION_GAIN, _TRAINING_GAIN = 0.01, 0.03  # in loss


def signs_of(fits: Sequence[FoldRecord], n_classes: int) -> list[str]:
    """Return the signs that at least half of a network's fits show."""
    shown = [sign for fit in fits if fit.curves for sign in _signs(fit, n_classes)]
    return [sign for sign in SIGNS if 2 * shown.count(sign) >= len(fits) > 0]


def has_memorised(fits: Sequence[tuple[float | None, float]], n_classes: int) -> bool:
    """Tell whether half of the fits have nearly all training trials right, and far fewer others.

    Each fit is its balanced accuracy on its training trials, and that on its test trials.
    """
    pairs = ([_progress(score, n_classes) for score in fit] for fit in fits)
    n_memorised = sum(a >= _NEARLY_ALL and a - b >= _FAR_FEWER for a, b in pairs)
    return 2 * n_memorised >= len(fits) > 0


def is_nearly_perfect(score: float, n_classes: int) -> bool:
    """Tell whether a balanced accuracy leaves nothing for a longer training to gain."""
    return _progress(score, n_classes) >= _MASTERED


def keeps_up(scores: pd.Series, rivals: pd.DataFrame) -> bool:
    """Tell whether the subjects' scores are within one standard error of the best rival's."""
    if rivals.empty:
        return False
    behind = (rivals[rivals.mean().idxmax()] - scores).to_frame()
    return bool((behind.mean() <= standard_error(behind).fillna(0) + 1e-12).all())


def _progress(score: float | None, n_classes: int) -> float:
    return nan if score is None else (n_classes * score - 1) / (n_classes - 1)


def _signs(fit: FoldRecord, n_classes: int) -> Iterator[str]:
    training, validation = (
        [loss for loss in fit.curves.get(name, ()) if loss is not None]
        for name in ("train_loss", "valid_loss")
    )
    progress = _progress(fit.train_score, n_classes)
    is_mastered = progress >= _MASTERED  # so that more training has nothing left to fit
    stopped_itself = is_mastered and len(training) < fit.settled.get("max_epochs", 0)
    has_few_steps = (fit.steps or 0) < _FEW_STEPS * (fit.usual_steps or 0) and not is_mastered
    if has_few_steps or (len(training) <= _FEW_EPOCHS and not stopped_itself):
        yield "cut short"
    if is_mastered:
        return
    if progress < _FITTED:
        yield "did not fit"
    if len(validation) > 1:
        if fit.best_epoch == 1:
            yield "kept first epoch"
        elif (fit.best_epoch or 0) > 0.9 * len(validation) and _gain(validation) > _VALIDATION_GAIN:
            yield "still improving"
    elif len(training) > 1 and _gain(training) > _TRAINING_GAIN:
        yield "still improving"


def _gain(losses: list[float]) -> float:
    """Return by how much the loss fell from the last tenth but one of the epochs to the last.

    Where there are four epochs, a tenth has at least two, since a single one's loss is noisy.
    """
    tenth = min(max(2, len(losses) // 10), len(losses) // 2)
    return fmean(losses[-2 * tenth : -tenth]) - fmean(losses[-tenth:])
