"""Doing the controls, and the features and fits that a run folder lacks."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import chain

from mieeg_bench.controls import CONTROLS, run_control
from mieeg_bench.core.files import write_text
from mieeg_bench.core.progress import Reporter
from mieeg_bench.errors import RunError
from mieeg_bench.evaluation.own_files import may_be_outdated
from mieeg_bench.execution.cluster import run_on_cluster
from mieeg_bench.execution.job import Job, Outcome
from mieeg_bench.execution.local import Workers, run_here
from mieeg_bench.execution.processes import is_command
from mieeg_bench.execution.progress import with_progress
from mieeg_bench.jobs.benchmark import Benchmark, Point
from mieeg_bench.jobs.devices import announce_cluster, announce_devices, takes_gpu, worker_devices
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.loading.features import compute_features, missing_features
from mieeg_bench.store import Entry, RunFolder, SweepPoint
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
    to_do = {e.key: (own, e) for own in reversed(benchmark.with_points) for e in own.to_do(folder)}
    work = [to_do[key] for key in benchmark.keys if key in to_do]
    # Another band or other channels can let the eyes in, so those points have controls too.
    controlled = {"": benchmark} | {
        _label(point): point.benchmark
        for point in benchmark.points
        if point.setting.startswith("trials.") and not point.is_own
    }
    controls = {
        where: [
            Job.calling(
                f"the control {name} on {code}{where}", run_control, name, dataset, own.data_dir
            )
            for code, dataset in own.datasets.items()
            for name in CONTROLS
        ]
        for where, own in controlled.items()
    }
    features, needs = _feature_jobs(work)
    specs = list({entry.pipeline: own.pipelines[entry.pipeline] for own, entry in work}.values())
    devices = worker_devices(n_jobs, device, benchmark, specs)[: len(work)] if not scheduler else []
    on_gpu = {spec.name for spec in specs if devices and takes_gpu(spec, devices[0])}
    of_point = {id(own.benchmark): _label(own) for own in benchmark.points}
    fits = [
        Job(
            entry.key,
            f"{entry.pipeline} on {entry.dataset}, fold {entry.fold}, seed {entry.seed}"
            + of_point.get(id(own), ""),
            partial(own.task, entry, folder),
            needs[id(own), entry.dataset, entry.pipeline],
            entry.pipeline in on_gpu,
            f"{entry.dataset}/{entry.pipeline}",
        )
        for own, entry in work
    ]
    before_fits = [*chain(*controls.values()), *features]
    jobs = [*before_fits, *fits]
    if fits:
        reporter.say(
            announce_cluster(device) if scheduler else announce_devices(specs, device, len(devices))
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

    def wait_for(wanted: list[Job]) -> list[Outcome]:
        for job in wanted:
            while job.key not in ended:
                outcome = next(shown)
                ended[outcome.key] = outcome
                if outcome.error and outcome.key not in names:
                    raise outcome.cause or RunError(f"Computing {outcome.key}: {outcome.error}")
        return [ended[job.key] for job in wanted]

    with closing(outcomes), closing(shown := with_progress(chain(here, outcomes), fits, reporter)):
        found = {
            where: [outcome.value for outcome in wait_for(own)] for where, own in controls.items()
        }
        manifest, records = manifest_of(benchmark), found[""]
        for point in manifest.points:
            point.controls = found.get(_label(point), [])
        folder.save_manifest(manifest)  # only now, so that it never lacks its cautions
        folder.save_controls(records)
        for control in (control for control in records if control.beats_chance):
            reporter.say(f"On {control.dataset}, {control.sees} beats chance. See the report.")
        failed = [outcome for outcome in wait_for(fits) if outcome.error]
    if failed:
        write_text(folder.failure_log, "\n".join(f"{names[f.key]}\n{f.details}" for f in failed))
    return [f"{names[failure.key]}: {failure.error}" for failure in failed]


def _label(point: Point | SweepPoint) -> str:
    """It ends the names of a point's jobs, and finds that point's controls again."""
    return f", {point.setting} {point.value}"


def _feature_jobs(
    work: list[tuple[Benchmark, Entry]],
) -> tuple[list[Job], dict[tuple[int, str, str], list[str]]]:
    """Return the jobs, and the keys that each benchmark, dataset and pipeline waits for."""
    jobs, needs = dict[str, Job](), {}
    for (number, code, name), own in {(id(b), e.dataset, e.pipeline): b for b, e in work}.items():
        missing = missing_features(own.datasets[code].trials, own.features(code, name))
        keys = needs[number, code, name] = [f"the features {path.name}" for _, path, _ in missing]
        jobs |= {
            key: Job.calling(key, compute_features, *arguments)
            for key, arguments in zip(keys, missing, strict=True)
        }
    return list(jobs.values()), needs
