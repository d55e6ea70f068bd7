"""Telling the user what is going on: a bar in a terminal, plain lines in a log."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


class Reporter:
    """Writes to stderr, unless it is quiet."""

    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def say(self, text: str) -> None:
        """Print the text, if there is any."""
        if text:
            self.console.print(text)

    def each(self, items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
        """Pass the items through, and show the progress."""
        if total and self.console.is_terminal:
            return track(items, description, total, console=self.console, transient=True)
        if total:
            self.say(description)
        return items
