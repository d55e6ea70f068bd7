"""The error for mistakes that the user can mend. The command prints it without a traceback."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the cause and the cure."""


class UnsettledError(InputError):
    """The files leave a parameter of their dataset open, and a reader does not guess.

    `key` is the parameter, such as "marker_column". `candidates` are the values that the user
    could write for it, likeliest first, or none if nothing in the files suggests one. Only
    `inspect` tries them, in its draft.
    """

    def __init__(self, message: str, key: str = "", candidates: Iterable[object] = ()) -> None:
        super().__init__(message)
        self.key, self.candidates = key, list(candidates)


class AccessError(InputError):
    """A pipeline uses more of the test trials than it declares. No fit of it can count."""


def did_you_mean(word: object, options: Iterable[object]) -> str:
    """Return a sentence that names the option nearest to `word`, or else lists the options."""
    by_lowercase = {str(option).lower(): str(option) for option in options}
    nearest = get_close_matches(str(word).lower(), by_lowercase, n=1)
    if nearest:
        return f'Did you mean "{by_lowercase[nearest[0]]}"?'
    return f"Choose from: {', '.join(by_lowercase.values())}."


def check_known(word: Any, options: Collection[Any], complaint: str) -> Any:
    """Return the word if it is an option. Otherwise raise `<complaint> "<word>". Did you mean`."""
    if word not in options:
        raise InputError(f'{complaint} "{word}". {did_you_mean(word, options)}')
    return word


class RunError(RuntimeError):
    """Some fits failed. All others are saved, and running the study again tries only these."""


@contextmanager
def blaming(where: object) -> Iterator[None]:
    """Put a file or key in front of any InputError's message."""
    try:
        yield
    except InputError as error:
        error.args = (f"{where}: {str(error).removeprefix(f'{where}: ')}",)
        raise
