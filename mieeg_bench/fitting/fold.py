"""Running one fold: search, fit, predict, calibrate, save."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pandas as pd

from mieeg_bench.core.clock import working_seconds
from mieeg_bench.core.digests import source_digest
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.core.trial_set import TrialSet
from mieeg_bench.errors import InputError
from mieeg_bench.fitting.access import AccessProbe
from mieeg_bench.fitting.calibration import Calibrator
from mieeg_bench.fitting.code import pipeline_code
from mieeg_bench.fitting.command_rule import with_commands
from mieeg_bench.fitting.cost import measure_cost
from mieeg_bench.fitting.model import Fit, fit_model, journal_of
from mieeg_bench.fitting.user_files import files_read, watching_user_code
from mieeg_bench.preprocessing.settings import Online
from mieeg_bench.splits.windows import for_training
from mieeg_bench.store import FoldRecord, RunFolder
from mieeg_bench.store.models import save_model
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.study.schema import Calibration
from mieeg_bench.training.prediction import network_of, predict
from mieeg_bench.training.rules import usual_steps
from mieeg_bench.training.settings import SETTLED


@dataclass(frozen=True)
class FoldTask:
    """All that a worker needs for one fold."""

    key: str
    spec: PipelineSpec
    code: tuple[str, str]  # the digests of our source and of the pipeline's code, in the run
    seed: int
    train: TrialSet
    test: TrialSet
    plain_test: TrialSet  # without features, which latency includes
    folder: RunFolder
    calibration: Calibration | None = None
    online: Online | None = None
    command_seconds: float = 0

    @property
    def paths(self) -> list[Path]:
        """Those that a worker must be able to reach."""
        return [self.folder.path, *self.train.files, *self.test.files]

    def __call__(self, device: str) -> None:
        run_fold(self, self.spec.device(device))


def run_fold(task: FoldTask, device: str) -> None:
    """Fit, predict and calibrate one fold, and store it with its model and its costs."""
    if task.folder.has_fold(task.key):  # a worker that was given up on has finished it
        return
    check_code(task.spec, task.code)
    if task.spec.network is not None:
        import_module("torch._dynamo")  # or the first optimizer would, in the time of its fit
    state = task.folder.checkpoint_path(task.key)
    with one_quiet_thread(), watching_user_code(task.spec):
        fit = fit_model(
            task.spec, task.train, task.seed, device, task.online, task.command_seconds, state
        )
        probe = AccessProbe(task.spec, fit.pipeline)
        predictions, record = _test(task, fit, device)
        calibrated = _calibrate(task, fit, device, record)
        probe.check(task.train, task.test, predictions)  # after all predictions, as it reseeds
        with task.folder.new_fold(task.key) as fold:
            record.model_not_saved = _try_to_save(fold, fit)
            measure_cost(record, fit.pipeline, task.train, task.plain_test)
            record.files_read = files_read(task.spec)
            task.folder.write_outcome(fold, record, predictions, calibrated)
    state.unlink(missing_ok=True)
    journal_of(state).unlink(missing_ok=True)


def check_code(spec: PipelineSpec, code: tuple[str, str]) -> None:
    """Refuse to work for a run that has other digests of our source or of the pipeline's code."""
    if (source_digest(), pipeline_code(spec)) != code:
        raise InputError(
            "This worker has other code or library versions than the run was started with. "
            "Use one environment for all workers, and start the run again after an edit."
        )


def _test(task: FoldTask, fit: Fit, device: str) -> tuple[pd.DataFrame, FoldRecord]:
    """Return the test trials' predictions, and the record of the fit so far."""
    start = working_seconds()
    predictions = predict(fit.pipeline, task.test, task.spec.handover)
    record = FoldRecord(
        predict_seconds=working_seconds() - start,
        n_train=len(for_training(task.train)),
        fit_seconds=fit.seconds,
        candidates=fit.candidates,
        source=source_digest(),
    )
    if fit.online:
        record.rule = fit.online.rule
        predictions = with_commands(predictions, task.test.classes, fit.online)
    if network := network_of(fit.pipeline):
        record.device, record.best_epoch = device, network.best_epoch_
        record.curves, record.train_score = network.curves_, network.train_score_
        record.steps, record.usual_steps = network.steps_, usual_steps(record.n_train)
        record.settled = {name: getattr(network.training_, name) for name in SETTLED}
        if network.test_access != "none":
            record.adapt_seconds = record.predict_seconds / task.test.table["person"].nunique()
        record.n_parameters = sum(weights.numel() for weights in network.module_.parameters())
    return predictions, record


def _calibrate(task: FoldTask, fit: Fit, device: str, record: FoldRecord) -> pd.DataFrame | None:
    """Return the adapted models' predictions, if the study asks for any, and record their rule."""
    if task.calibration is None:
        return None
    calibrator = Calibrator(task.calibration, fit.spec, fit.pipeline, task.train, task.seed, device)
    calibrated = calibrator.calibrate(task.test)
    record.calibration = calibrator.rule
    return calibrated


def _try_to_save(fold: Path, fit: Fit) -> str | None:
    """Return why the model could not be saved. A step that skops cannot hold keeps its scores."""
    try:
        save_model(fold, fit.pipeline)
    except OSError:
        raise
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None
