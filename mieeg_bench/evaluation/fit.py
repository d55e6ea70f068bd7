"""Running one fold: search, fit, predict, calibrate, save."""

from dataclasses import dataclass
from importlib import import_module

import numpy as np

from mieeg_bench.clock import working_seconds
from mieeg_bench.errors import InputError
from mieeg_bench.evaluation.calibration import calibrate
from mieeg_bench.evaluation.cost import measure_cost
from mieeg_bench.evaluation.fitting import Side, fit_pipeline, one_quiet_thread, predict
from mieeg_bench.evaluation.keys import pipeline_code
from mieeg_bench.evaluation.own_files import files_read
from mieeg_bench.evaluation.search import choose_settings
from mieeg_bench.store import FoldRecord, RunFolder
from mieeg_bench.store.models import save_model
from mieeg_bench.study.pipelines import Recipe
from mieeg_bench.study.schema import Calibration
from mieeg_bench.training import NetworkClassifier
from mieeg_bench.training.checkpoint import Checkpoint
from mieeg_bench.training.networks import choose_device
from mieeg_bench.training.recipes import SETTLED, usual_steps


@dataclass(frozen=True)
class Task:
    """All that a worker needs for one fold."""

    key: str
    recipe: Recipe
    code: str  # the digest of the code that the key stands for
    seed: int
    classes: list[str]
    train: Side
    test: Side
    plain_test: Side  # without features, which latency includes
    folder: RunFolder
    calibration: Calibration | None = None


def run_task(task: Task, device: str) -> None:
    if task.folder.has_fold(task.key):  # a worker that was given up on has finished it
        return
    if pipeline_code(task.recipe) != task.code:
        raise InputError(
            "This worker has other code or library versions than the run was planned with. "
            "Use one environment for all workers, and start the run again after an edit."
        )
    device, classes = choose_device(device), task.classes
    if task.recipe.network is not None:
        import_module("torch._dynamo")  # or the first optimizer would, in the time of its fit
    with one_quiet_thread():
        journal = task.folder.checkpoint_path(task.key, ".search")
        recipe, candidates = choose_settings(
            task.recipe, task.train, classes, task.seed, device, journal
        )
        checkpoint, start = Checkpoint(task.folder.checkpoint_path(task.key)), working_seconds()
        pipeline = fit_pipeline(recipe, task.train, classes, task.seed, device, checkpoint)
        fit_seconds = working_seconds() - start + checkpoint.earlier_seconds
        trials, start = task.test.trials_for(recipe), working_seconds()
        predicted, probabilities = predict(pipeline, trials, len(classes))
        predict_seconds = working_seconds() - start
        calibrated = None
        if task.calibration is not None:
            calibrated = calibrate(
                task.calibration,
                recipe,
                pipeline,
                task.train,
                task.test,
                classes,
                task.seed,
                device,
            )

    predictions = task.test.table.assign(predicted=np.array(classes)[predicted])
    predictions[[f"p_{name}" for name in classes]] = probabilities
    record = FoldRecord(
        n_train=len(task.train.table),
        fit_seconds=fit_seconds + sum(candidate.seconds for candidate in candidates),
        predict_seconds=predict_seconds,
        candidates=candidates,
        files_read=files_read(task.recipe),
    )
    if isinstance(network := pipeline[-1], NetworkClassifier):
        record.device, record.best_epoch = device, network.best_epoch_
        record.curves, record.train_score = network.curves_, network.train_score_
        record.steps, record.usual_steps = network.steps_, usual_steps(record.n_train)
        record.settled = {name: getattr(network.training_, name) for name in SETTLED}
        record.n_parameters = sum(weights.numel() for weights in network.module_.parameters())
    with task.folder.new_fold(task.key) as fold:
        try:
            save_model(fold, pipeline)
        except OSError:
            raise
        except Exception as error:  # a user's step that skops cannot hold still has its scores
            record.model_not_saved = f"{type(error).__name__}: {error}"
        measure_cost(record, pipeline, task.train.mapped(), task.plain_test.mapped())
        task.folder.write_outcome(fold, record, predictions, calibrated)
    checkpoint.path.unlink(missing_ok=True)
    journal.unlink(missing_ok=True)
