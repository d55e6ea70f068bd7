"""Doing the controls, and the features and fits that a run folder lacks."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import chain

from mieeg_bench.controls import CONTROLS, run_control
from mieeg_bench.core.files import write_text
from mieeg_bench.core.progress import Reporter
from mieeg_bench.errors import RunError
from mieeg_bench.execution.cluster import run_on_cluster
from mieeg_bench.execution.job import Job, Outcome
from mieeg_bench.execution.local import Workers, run_here
from mieeg_bench.execution.processes import is_command
from mieeg_bench.execution.progress import with_progress
from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.jobs.devices import announce_cluster, announce_devices, takes_gpu, worker_devices
from mieeg_bench.jobs.manifest import manifest_of
from mieeg_bench.loading.features import compute_features, missing_features
from mieeg_bench.store import Entry, RunFolder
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
    entries = benchmark.to_do(folder)
    controls = [
        Job.calling(f"the control {name} on {code}", run_control, name, dataset, benchmark.data_dir)
        for code, dataset in benchmark.datasets.items()
        for name in CONTROLS
    ]
    features, needs = _feature_jobs(benchmark, entries)
    specs = [benchmark.pipelines[name] for name in dict.fromkeys(e.pipeline for e in entries)]
    devices = (
        worker_devices(n_jobs, device, benchmark, specs)[: len(entries)] if not scheduler else []
    )
    on_gpu = {spec.name for spec in specs if devices and takes_gpu(spec, devices[0])}
    fits = [
        Job(
            entry.key,
            f"{entry.pipeline} on {entry.dataset}, fold {entry.fold}, seed {entry.seed}",
            partial(benchmark.task, entry, folder),
            needs[entry.dataset, entry.pipeline],
            entry.pipeline in on_gpu,
            f"{entry.dataset}/{entry.pipeline}",
        )
        for entry in entries
    ]
    jobs = [*controls, *features, *fits]
    if fits:
        reporter.say(
            announce_cluster(device) if scheduler else announce_devices(specs, device, len(devices))
        )
    # A notebook may hold an older form of the user's modules than their keys cover.
    needs_worker = bool(devices) and not is_command() and any(benchmark.own_code.values())
    here: Iterable[Outcome] = ()
    if scheduler:
        here = run_here([*controls, *features])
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
        records = [outcome.value for outcome in wait_for(controls)]
        folder.save_manifest(manifest_of(benchmark))  # only now, so it never lacks its cautions
        folder.save_controls(records)
        for control in (control for control in records if control.beats_chance):
            reporter.say(f"On {control.dataset}, {control.sees} beats chance. See the report.")
        failed = [outcome for outcome in wait_for(fits) if outcome.error]
    if failed:
        write_text(folder.failure_log, "\n".join(f"{names[f.key]}\n{f.details}" for f in failed))
    return [f"{names[failure.key]}: {failure.error}" for failure in failed]


def _feature_jobs(
    benchmark: Benchmark, entries: list[Entry]
) -> tuple[list[Job], dict[tuple[str, str], list[str]]]:
    """Return the jobs, and the keys of those that each dataset and pipeline waits for."""
    jobs, needs = dict[str, Job](), {}
    for code, name in dict.fromkeys((entry.dataset, entry.pipeline) for entry in entries):
        missing = missing_features(benchmark.datasets[code].trials, benchmark.features(code, name))
        keys = needs[code, name] = [f"the features {path.name}" for _, path, _ in missing]
        jobs |= {
            key: Job.calling(key, compute_features, *own)
            for key, own in zip(keys, missing, strict=True)
        }
    return list(jobs.values()), needs
