"""Which classes were mistaken for which, and how training went."""

from functools import partial

from mieeg_bench.report import figures
from mieeg_bench.report.analysis import Analysis, Picture, Section


def errors_section(analysis: Analysis) -> Section:
    """Give the figures `confusion` and `curves`, which need runs."""
    scores, pictures = analysis.scores, {}
    if scores.values.isna().all(axis=None) or not scores.predictions:
        return Section()
    classes = scores.dataset.classes
    counts = scores.predictions.rows.groupby(["pipeline", "label", "predicted"]).size()
    matrices = {
        name: counts[name].unstack().reindex(index=classes, columns=classes).fillna(0)
        for name in analysis.complete.index
    }
    if matrices:
        pictures["confusion"] = Picture(
            "How the trials of each class were classified, over all subjects and seeds.",
            partial(figures.confusion_figure, matrices, scores.title),
        )
    curves = {name: [fit.curves for fit in fits] for name, fits in scores.fits.items()}
    if curves:
        pictures["curves"] = Picture(
            "Training and validation by epoch, over all folds and seeds.",
            partial(figures.curves_figure, curves, analysis.colours, scores.title),
        )
    return Section("Errors and training" if pictures else "", figures=pictures)
