"""How far the fits are, and how long they will take."""

from collections.abc import Generator, Iterable, Mapping
from datetime import timedelta
from time import monotonic

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from mieeg_bench.core.progress import Reporter
from mieeg_bench.execution.job import Outcome


def with_progress(
    outcomes: Iterable[Outcome], fits: Mapping[str, str], reporter: Reporter
) -> Generator[Outcome]:
    """Pass all outcomes on, and show those of the `fits`, which are names by key.

    Fits come fold by fold, each with all pipelines, so those that are done show the rest's cost.
    """
    n_done, work, start, console = 0, 0.0, monotonic(), reporter.console
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("fits", total=len(fits))
        for outcome in outcomes:
            if outcome.key in fits:
                n_done, work = n_done + 1, work + outcome.seconds
                # The clock also holds the controls and features, and the work that of all workers.
                left = min(work, monotonic() - start) / n_done * (len(fits) - n_done)
                estimate = f"about {timedelta(seconds=round(left))} left"
                bar.update(task, advance=1, description=f"fits, {estimate}")
                if outcome.error or not console.is_terminal:
                    result = f"failed: {outcome.error}" if outcome.error else "done"
                    times = f"{outcome.seconds:.0f} s, {estimate}"
                    reporter.say(f"[{n_done}/{len(fits)}] {fits[outcome.key]} {result} ({times})")
            yield outcome
