"""What a run's saved models learned, from their own test trials and with no retraining."""

import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain
from pathlib import Path

import seaborn as sns
from threadpoolctl import threadpool_limits

from mieeg_bench.core.cache_limit import using_cache
from mieeg_bench.errors import InputError
from mieeg_bench.explain.drawing import gather_legend
from mieeg_bench.explain.saved_models import Analysis, Explained, explained_pipelines
from mieeg_bench.report import figures, write_report
from mieeg_bench.report.explanations import Explanations
from mieeg_bench.store import Run

__all__ = ["explain_run"]

# The module of each network's own analyses. Every pipeline also gets those of `removal`.
_BY_NETWORK = {"RMFNet": "rmfnet", "MFMSRNet": "mfmsrnet", "MBFT": "mbft"}


@using_cache()
def explain_run(
    run: Run,
    data_dir: str | Path | None = None,
    trusted: tuple[str, ...] = (),
    say: Callable[[str], None] = print,
) -> Path:
    """Write each analysis into the run's report, and return its page. Hold the folder's lock."""
    pipelines = []
    for explained in explained_pipelines(run, data_dir, trusted):
        if explained.saved_folds():
            next(explained.fits())  # other data, or a model that needs trust, is told at once
            pipelines.append(explained.of_one_structure())
        else:
            say(f"Left out, with no saved model of the first seed: {explained.title}")
    if not pipelines:
        raise InputError(f"{run.folder.path} has no saved model. Run the study first.")
    pending = [(explained, _analyses(explained)) for explained in pipelines]
    run.export(say)  # so that the tables are those of the study that is explained
    with Explanations.rewriting(run.folder.path / "report", say) as saved, figures.house_style():
        for number, (explained, analyses) in enumerate(pending, start=1):
            say(f"Explaining {explained.title}")
            with threadpool_limits(1), warnings.catch_warnings(), sns.color_palette("colorblind"):
                warnings.filterwarnings("ignore", "MVMD stopped")  # the run has said so
                for analysis in analyses:
                    table = analysis.table.assign(
                        pipeline=explained.pipeline.name,
                        dataset=explained.dataset.code,
                        evaluation=explained.evaluation,
                        align=explained.align or "none",
                        simulated=explained.dataset.simulated,
                    )
                    gather_legend(analysis.figure)
                    stem = f"{number}-{analysis.name}"
                    saved.add(stem, explained.title, analysis.caption, table, analysis.figure)
    return write_report(run, say=say)


def _analyses(explained: Explained) -> Iterator[Analysis]:
    """Refuse at once if an extra is missing. The analyses are made only as they are asked for."""
    names = ["removal"]
    if explained.network in _BY_NETWORK:
        names.append(_BY_NETWORK[explained.network])
    try:
        return chain(*(import_module(f"{__name__}.{name}").analyses(explained) for name in names))
    except ModuleNotFoundError as error:
        raise InputError(
            f"Explaining {explained.pipeline.name} needs {error.name}. "
            'In a clone of mieeg-bench, run: pip install ".[explain]"'
        ) from None
