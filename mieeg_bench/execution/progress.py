"""How far the fits are, and how long they will take."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable
from datetime import timedelta
from statistics import fmean
from time import monotonic

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from mieeg_bench.core.progress import Reporter
from mieeg_bench.execution.job import Job, Outcome


def with_progress(
    outcomes: Iterable[Outcome], fits: list[Job], reporter: Reporter
) -> Generator[Outcome]:
    """Pass all outcomes on. Time left is estimated by each job's `kind`, as costs differ widely."""
    by_key, counts = {job.key: job for job in fits}, Counter(job.kind for job in fits)
    seconds: dict[str, float] = defaultdict(float)
    done, start, console = Counter[str](), monotonic(), reporter.console
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("fits", total=len(fits))
        for outcome in outcomes:
            if job := by_key.get(outcome.key):
                done[job.kind] += 1
                seconds[job.kind] += outcome.seconds
                means = {kind: seconds[kind] / count for kind, count in done.items()}
                typical = fmean(means.values())
                work = sum(
                    count * means.get(kind, typical) for kind, count in (counts - done).items()
                )
                # On a cluster, workers come and go.
                workers = max(1.0, sum(seconds.values()) / (monotonic() - start))
                estimate = f"about {timedelta(seconds=round(work / workers))} left"
                bar.update(task, advance=1, description=f"fits, {estimate}")
                if outcome.error or not console.is_terminal:
                    result = f"failed: {outcome.error}" if outcome.error else "done"
                    times = f"{outcome.seconds:.0f} s, {estimate}"
                    reporter.say(f"[{done.total()}/{len(fits)}] {job.name} {result} ({times})")
            yield outcome
