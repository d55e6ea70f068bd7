"""What a run's saved models learned, from their own test trials and with no retraining."""

import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path

import joblib
import seaborn as sns
from threadpoolctl import threadpool_limits

from mieeg_bench.core.cache_limit import using_cache
from mieeg_bench.core.imports import look_beside
from mieeg_bench.core.ledger import COPIES
from mieeg_bench.errors import InputError, RunError
from mieeg_bench.execution.job import Job, Task
from mieeg_bench.execution.local import Workers, run_here
from mieeg_bench.execution.processes import can_fork
from mieeg_bench.explain.drawing import gather_legend
from mieeg_bench.explain.saved_models import Explained, explained_pipelines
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
    jobs: int | None = None,
) -> Path:
    """Write each analysis into the run's report, and return its page. Hold the folder's lock.

    `jobs` is the number of analyses that run at once. By default that is one a core where workers
    can be forked, and otherwise one.
    """
    pipelines = []
    for explained in explained_pipelines(run, data_dir, trusted):
        if explained.saved_folds():
            pipelines.append(explained.of_one_structure())
        else:
            say(f"Left out, with no saved model of the first seed: {explained.title}")
    if not pipelines:
        raise InputError(f"{run.folder.path} has no saved model. Run the study first.")
    parts = [
        (number, explained, module)
        for number, explained in enumerate(pipelines, start=1)
        for module in _modules(explained)
    ]
    if jobs == -1 or (jobs is None and can_fork()):
        jobs = joblib.cpu_count(only_physical_cores=True)
    devices = ["cpu"] * min(jobs or 1, len(parts))
    with closing(Workers()) as workers:
        if len(devices) > 1:  # before any model runs, since its threads would not survive a fork
            workers.start(len(devices), __name__)
        for explained in pipelines:
            next(explained.fits())  # other data, or a model that needs trust, is told at once
        run.export(say)  # so that the tables are those of the study that is explained
        # The workers end first, so that none writes into a draft that is given up.
        with Explanations.rewriting(run.folder.path / "report", say) as saved, closing(workers):

            def start(number: int, explained: Explained, module: str) -> Task:
                if module == "removal":
                    say(f"Explaining {explained.title}")
                return partial(_write, saved.folder, number, explained, module)

            names = [f"{number}-{module}, {each.title}" for number, each, module in parts]
            pending = [
                Job(n, n, partial(start, *part)) for n, part in zip(names, parts, strict=True)
            ]
            written = {}
            for outcome in workers.run(pending, devices) if workers else run_here(pending):
                if outcome.error:
                    reason = outcome.details or outcome.error
                    raise outcome.cause or RunError(f"Explaining {outcome.key} failed.\n{reason}")
                written[outcome.key] = outcome.value
            saved.index += [entry for name in names for entry in written[name]]
    return write_report(run, say=say)


def _modules(explained: Explained) -> list[str]:
    """Return the modules of a pipeline's analyses, and refuse at once if an extra is missing."""
    names = ["removal"]
    if explained.network in _BY_NETWORK:
        names.append(_BY_NETWORK[explained.network])
    try:
        for name in names:
            import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"Explaining {explained.pipeline.name} needs {error.name}. "
            'In a clone of mieeg-bench, run: pip install ".[explain]"'
        ) from None
    return names


def _write(
    folder: Path, number: int, explained: Explained, module: str, _device: str
) -> list[dict[str, str]]:
    """Write one module's analyses of a pipeline, and return their entries for the index."""
    if explained.trusted:  # a worker that was not forked has yet to find the run's code
        look_beside(explained.run.folder.path / COPIES)
    saved = Explanations(folder)
    with (
        figures.house_style(),
        sns.color_palette("colorblind"),
        threadpool_limits(1),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "MVMD stopped")  # the run has said so
        for analysis in import_module(f"{__name__}.{module}").analyses(explained):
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
    return saved.index
