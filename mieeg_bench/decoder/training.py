"""From a study file to a saved decoder."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from mieeg_bench.core.cache_limit import using_cache
from mieeg_bench.core.schema import Text, checked
from mieeg_bench.core.yaml_files import read_yaml
from mieeg_bench.decoder.folder import check_recording, check_replaceable, new_decoder
from mieeg_bench.errors import InputError, blaming, check_known
from mieeg_bench.study import Study, load_study
from mieeg_bench.study.files import GivenStudy, pipeline_file
from mieeg_bench.study.schema import Calibration, PipelineChoice
from mieeg_bench.study.variants import with_inherited


class _Named(BaseModel):
    name: Text


@using_cache()  # saving too reads trials, for a network that trains again on them
def train_decoder(
    study: GivenStudy,
    pipeline: str,
    out: str | Path,
    data_dir: str | Path | None = None,
    device: str = "auto",
    dataset: str | None = None,
    quiet: bool = False,
    for_recording: str | Path | None = None,
    unit: str | float | None = None,
    offset: float | None = None,
    **about_file: Any,
) -> Path:
    """Train one of a study's pipelines on all its trials, and return the folder it is saved in.

    The study's evaluation plays no part, and its first seed is used. `dataset` chooses among
    several. With `for_recording`, all datasets are trained on, for that recording's electrodes.
    `unit`, `offset` and `about_file` say what it leaves unsaid, as in `predict`. Raises InputError
    for bad input, and RunError if the fit fails.
    """
    whole, path = load_study(study)
    with blaming(path):
        chosen = _narrowed(whole, pipeline, path.parent)
    folder = Path(out).expanduser().resolve()
    check_replaceable(folder)
    recording = for_recording and check_recording(for_recording)
    if offset is not None:
        offset = checked("offset", offset, float, "the seconds from a marker to its cue")
    if not recording and any(value is not None for value in (unit, offset, *about_file.values())):
        raise InputError("What a file leaves unsaid describes the recording of --for. Name one.")
    # These bring in torch and MOABB, which a typing mistake does not wait for.
    from mieeg_bench.core.progress import Reporter
    from mieeg_bench.datasets.recordings.units import parse_unit
    from mieeg_bench.decoder.estimator import fit_decoder
    from mieeg_bench.decoder.recordings import given_options
    from mieeg_bench.decoder.target import Target
    from mieeg_bench.store.models import save_model

    reporter = Reporter(quiet)
    if any(e.test_subjects or e.test_sessions or e.train_sessions for e in whole.evaluations):
        reporter.say("The subjects and sessions that the study tests are trained on too.")
    volts = None if unit is None else parse_unit(unit)
    target = Target(recording, given_options(about_file), volts, offset) if recording else None
    epochs = (whole.calibration or Calibration(trials=[0])).epochs
    card, fitted = fit_decoder(chosen, path, dataset, data_dir, device, reporter, epochs, target)
    with new_decoder(folder, card) as partial:
        try:
            save_model(partial, fitted, with_trials=True)
        except OSError:
            raise
        except Exception as error:
            raise InputError(
                f"{pipeline} has a step that cannot be saved without pickle: {error}. "
                "Let its fitted state be arrays, numbers and text."
            ) from error
    if source := getattr(fitted[-1], "source_", None):
        reporter.say(
            f"{folder} holds {len(source.y):,} training trials, on which {pipeline} trains again "
            "for each person. Share it only with those who may have these recordings."
        )
    return folder


def _narrowed(study: Study, pipeline: str, folder: Path) -> Study:
    """Return the study with this pipeline alone, and an evaluation that any dataset allows."""
    names = [_name(choice, folder) for choice in study.pipelines]
    check_known(pipeline, names, "there is no pipeline")
    choices = [
        with_inherited(choice, study.pipelines)
        for choice, name in zip(study.pipelines, names, strict=True)
        if name == pipeline
    ]
    return study.without_evaluation().model_copy(update={"pipelines": choices})


def _name(choice: PipelineChoice, folder: Path) -> str:
    """Return the name that a run's tables would show, without importing the pipeline."""
    file = pipeline_file(choice.base, folder)
    if choice.name is None and file:
        with suppress(InputError):  # a broken file matters only if it is the one asked for
            return read_yaml(file, _Named).name
    return choice.name or choice.base
