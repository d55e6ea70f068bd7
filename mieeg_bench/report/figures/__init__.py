"""Figures at a journal's width. Draw and save them inside `house_style()`."""

from mieeg_bench.report.figures.confusion import confusion_figure
from mieeg_bench.report.figures.cost import cost_figure
from mieeg_bench.report.figures.curves import curves_figure
from mieeg_bench.report.figures.lines import calibration_figure, online_figure, sweep_figure
from mieeg_bench.report.figures.ranks import critical_difference_figure
from mieeg_bench.report.figures.rows import (
    differences_figure,
    forest_figure,
    ranking_figure,
    subjects_figure,
)
from mieeg_bench.report.figures.style import house_style, pipeline_colours, save

__all__ = [
    "calibration_figure",
    "confusion_figure",
    "cost_figure",
    "critical_difference_figure",
    "curves_figure",
    "differences_figure",
    "forest_figure",
    "house_style",
    "online_figure",
    "pipeline_colours",
    "ranking_figure",
    "save",
    "subjects_figure",
    "sweep_figure",
]
