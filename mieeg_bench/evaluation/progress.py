"""Telling the user how far a run is: a bar in a terminal, plain lines in a log."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from statistics import fmean
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, track

from mieeg_bench.store import Entry

if TYPE_CHECKING:
    from mieeg_bench.evaluation.workers import Outcome

Item = TypeVar("Item")


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def say(self, text: str) -> None:
        self.console.print(text)

    def each(self, items: Sequence[Item], description: str) -> Iterable[Item]:
        if items and self.console.is_terminal:
            return track(items, description, console=self.console, transient=True)
        if items:
            self.say(description)
        return items

    def fits(self, outcomes: Iterable["Outcome"], entries: list[Entry]) -> Iterator["Outcome"]:
        """Pass outcomes on. Time left is estimated by pipeline, as their costs differ widely."""
        by_key = {entry.key: entry for entry in entries}
        left = Counter((entry.dataset, entry.pipeline) for entry in entries)
        seconds, start, spent = defaultdict(list), monotonic(), 0.0
        columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
        with Progress(
            *columns, console=self.console, transient=True, disable=not self.console.is_terminal
        ) as progress:
            bar = progress.add_task("fits", total=len(entries))
            for done, outcome in enumerate(outcomes, start=1):
                entry = by_key[outcome.key]
                left[entry.dataset, entry.pipeline] -= 1
                seconds[entry.dataset, entry.pipeline].append(outcome.seconds)
                means = {kind: fmean(times) for kind, times in seconds.items()}
                typical = fmean(means.values())
                work = sum(count * means.get(kind, typical) for kind, count in left.items())
                spent += outcome.seconds
                workers = max(1.0, spent / (monotonic() - start))  # on a cluster they come and go
                estimate = f"about {timedelta(seconds=round(work / workers))} left"
                progress.update(bar, completed=done, description=f"fits, {estimate}")
                if outcome.error or not self.console.is_terminal:
                    result = f"failed: {outcome.error}" if outcome.error else "done"
                    self.say(
                        f"[{done}/{len(entries)}] {name_fit(entry)} {result} "
                        f"({outcome.seconds:.0f} s, {estimate})"
                    )
                yield outcome


def name_fit(entry: Entry) -> str:
    return f"{entry.pipeline} on {entry.dataset}, fold {entry.fold}, seed {entry.seed}"
