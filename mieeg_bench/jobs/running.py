"""Doing the controls, and the derived files and the fits that a run folder lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cache, partial
from itertools import chain

from mieeg_bench.controls import CONTROLS, run_control
from mieeg_bench.core.files import write_text
from mieeg_bench.core.progress import Reporter
from mieeg_bench.errors import AccessError, RunError
from mieeg_bench.execution.cluster import run_on_cluster
from mieeg_bench.execution.job import Job, Outcome, Task
from mieeg_bench.execution.local import Workers, run_here
from mieeg_bench.execution.processes import is_command
from mieeg_bench.execution.progress import with_progress
from mieeg_bench.fitting.user_files import may_be_outdated
from mieeg_bench.jobs.benchmark import Benchmark, Point
from mieeg_bench.jobs.copies import with_copies
from mieeg_bench.jobs.devices import announce_cluster, announce_devices, takes_gpu, worker_devices
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.loading.features import MissingFile, missing_files
from mieeg_bench.preprocessing.disturbances import Disturbance
from mieeg_bench.store import ControlRecord, Entry, RunFolder, SweepPoint
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training.devices import list_devices


def run_benchmark(
    benchmark: Benchmark,
    folder: RunFolder,
    reporter: Reporter,
    workers: Workers,
    n_jobs: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
) -> list[str]:
    """Store the study and all its results, and return a line for each fit that failed."""
    folder.failure_log.unlink(missing_ok=True)
    manifest = with_copies(manifest_of(benchmark), benchmark)
    fits, fits_files, specs = _missing_jobs(benchmark, folder, None if scheduler else device)
    controls, controls_files = _control_jobs(benchmark)
    devices = [] if scheduler else worker_devices(n_jobs, device, benchmark, specs)[: len(fits)]
    before_fits = [*controls_files, *chain(*controls.values()), *fits_files]
    before_fits = list({job.key: job for job in before_fits}.values())  # each where it is first
    jobs = [*before_fits, *fits]
    if fits:
        reporter.say(
            announce_cluster(device)
            if scheduler
            else announce_devices(specs, device, len(devices) or 1)
        )
    # A notebook may hold an older form of the user's modules than their keys cover.
    needs_worker = bool(devices) and not is_command() and any(map(may_be_outdated, specs))
    here: Iterable[Outcome] = ()
    if scheduler:
        here = run_here(before_fits)
        outcomes = run_on_cluster(fits, scheduler, device, folder.path / "slurm", reporter.say)
    elif len(devices) > 1 or needs_worker:
        has_spare_cores = not set(devices) <= set(list_devices(device)) and devices[0] != "cpu"
        outcomes = workers.run(jobs, devices, has_spare_cores)
    else:
        workers.close()
        outcomes = run_here(jobs, list_devices(device)[0])

    names, ended = {job.key: job.name for job in fits}, dict[str, Outcome]()
    shown = with_progress(chain(here, outcomes), names, reporter)

    def wait_for(wanted: list[Job]) -> list[Outcome]:
        for job in wanted:
            while job.key not in ended:
                outcome = next(shown)
                ended[outcome.key] = outcome
                if isinstance(outcome.cause, AccessError):  # its other fits would be in vain
                    raise outcome.cause
                if outcome.error and outcome.key not in names:
                    raise outcome.cause or RunError(f"Computing {outcome.key}: {outcome.error}")
        return [ended[job.key] for job in wanted]

    with closing(outcomes), closing(shown):
        records: list[ControlRecord] = []
        for part in manifest.by_evaluation:
            name = part.study.evaluation.name if manifest.evaluations else None
            for done in wait_for(controls[_label(name)]):
                records.append(done.value.model_copy(update={"evaluation": name}))
            for point in part.points:
                point.controls = [done.value for done in wait_for(controls[_label(name, point)])]
        folder.save_manifest(manifest)  # only now, so that it never lacks its cautions
        folder.save_controls(records)
        for control in records:
            if control.beats_chance:
                where = control.dataset + _label(control.evaluation)
                reporter.say(f"On {where}, {control.sees} beats chance. See the report.")
        failed = [outcome for outcome in wait_for(fits) if outcome.error]
    if failed:
        write_text(folder.failure_log, "\n".join(f"{names[f.key]}\n{f.details}" for f in failed))
    return [f"{names[failure.key]}: {failure.error}" for failure in failed]


def _control_jobs(benchmark: Benchmark) -> tuple[dict[str, list[Job]], list[Job]]:
    """Return the controls, and the files that they wait for.

    Each evaluation's stand under its label, and so do those of each point that has other trials.
    Another band or other channels can let the eyes in.
    """
    controlled = {
        label: part
        for label, part, point in _labelled(benchmark)
        if point is None or (point.setting.startswith("trials.") and not point.is_own)
    }
    controls, files = defaultdict[str, list[Job]](list), list[Job]()
    for label, part in controlled.items():
        alignments = part.controlled_alignments
        for code, dataset in part.datasets.items():
            missing = (missing_files(dataset.trials, alignment) for alignment in alignments)
            needed = list(map(_file_job, chain(*missing)))
            files += needed
            controls[label] += [
                Job.calling(
                    f"the control {name} on {code}{label}",
                    *(run_control, name, dataset, part.data_dir, alignments),
                    needs=[job.key for job in needed],
                )
                for name in CONTROLS
            ]
    return controls, files


def _file_job(file: MissingFile) -> Job:
    key, source = (f"the file {path.name}" for path in (file.path, file.source))
    return Job.calling(key, file.compute, needs=[source])


def _label(evaluation: str | None, point: Point | SweepPoint | None = None) -> str:
    """It ends the names of an evaluation's or a point's jobs, and finds their controls again."""
    label = f", {evaluation}" if evaluation else ""
    return f"{label}, {point.setting} {point.value}" if point else label


def _labelled(benchmark: Benchmark) -> Iterator[tuple[str, Benchmark, Point | None]]:
    """Yield each evaluation, and then the points of their sweeps. A single one needs no name."""
    parts = benchmark.by_evaluation
    names = [part.study.evaluation.name if benchmark.evaluations else None for part in parts]
    for name, part in zip(names, parts, strict=True):
        yield _label(name), part, None
    for name, part in zip(names, parts, strict=True):
        for point in part.points:
            yield _label(name, point), point.benchmark, point


def _missing_jobs(
    benchmark: Benchmark, folder: RunFolder, device: str | None
) -> tuple[list[Job], list[Job], list[PipelineSpec]]:
    """Return the fits that the folder lacks, the files that they wait for, and their pipelines.

    `device` is None on a cluster, whose devices are not known here.
    """
    fits, files, specs = dict[str, Job](), list[Job](), dict[str, PipelineSpec]()

    @cache
    def on_gpu(name: str) -> bool:
        return device is not None and takes_gpu(specs[name], list_devices(device)[0])

    def job(key: str, fit: Entry, label: str, task: Callable[[], Task], needs: list[str]) -> Job:
        name = f"{fit.pipeline} on {fit.dataset}, fold {fit.fold}, seed {fit.seed}{label}"
        return Job(key, name, task, needs, on_gpu(fit.pipeline))

    for label, part, _ in _labelled(benchmark):
        if part.disturbance:
            continue
        entries = [entry for entry in part.to_do(folder) if entry.key not in fits]
        needs, by_form = {}, dict[tuple[str, str], list[Job]]()
        for code, name in dict.fromkeys((entry.dataset, entry.pipeline) for entry in entries):
            specs[name] = part.pipelines[name]
            form = part.alignment(name), part.features(code, name)
            if (code, repr(form)) not in by_form:  # checking a file means reading it
                missing = missing_files(part.datasets[code].trials, *form)
                by_form[code, repr(form)] = list(map(_file_job, missing))
            needs[code, name] = [job.key for job in by_form[code, repr(form)]]
        files += chain(*by_form.values())
        for entry in entries:
            code, name = entry.dataset, entry.pipeline
            task = partial(part.task, entry, folder)
            fits[entry.key] = job(entry.key, entry, label, task, needs[code, name])
    for label, part, _ in _labelled(benchmark):
        for fit, disturbances in _missing_retests(part, folder).items():
            specs[fit.pipeline] = part.pipelines[fit.pipeline]
            key, retest = min(disturbances), partial(part.retest, fit, folder, disturbances)
            fits[key] = job(key, fit, f"{label}, disturbed test trials", retest, [fit.key])
    return list(fits.values()), files, list(specs.values())


def _missing_retests(part: Benchmark, folder: RunFolder) -> dict[Entry, dict[str, Disturbance]]:
    """Return them by the fit whose model predicts, so that one job opens it once for them all."""
    missing = defaultdict[Entry, dict[str, Disturbance]](dict)
    for point in (point.benchmark for point in part.points):
        for fit, entry in zip(point.fits, point.entries, strict=True):
            if point.disturbance and not folder.has_fold(entry.key):
                missing[fit][entry.key] = point.disturbance
    return missing
