"""The checks of arguments that several networks share."""

from collections.abc import Collection, Sequence

from mieeg_bench.errors import InputError, did_you_mean


def check_option(name: str, value: str, options: Collection[str]) -> None:
    """Refuse a value that is none of the options."""
    if value not in options:
        raise InputError(f"{name} is {value!r}. {did_you_mean(value, options)}")


def check_subset(name: str, values: Sequence[str], options: Collection[str]) -> None:
    """Refuse anything but a list of different options."""
    if isinstance(values, str) or not values or len(set(values)) < len(values):
        raise InputError(f"{name} is {values!r}. Give a list of different ones of {list(options)}.")
    for value in values:
        check_option(f"One of {name}", value, options)


def check_drop_prob(drop_prob: float) -> None:
    """Refuse a dropout rate that would drop everything, or is no rate."""
    if isinstance(drop_prob, str) or not 0 <= drop_prob < 1:
        raise InputError(f"drop_prob is {drop_prob!r}. Give a number from 0 to below 1.")


def check_length(network: str, n_times: int, minimum: int) -> None:
    """Refuse trials that are shorter than the network's layers allow."""
    if n_times < minimum:
        raise InputError(
            f"{network} needs at least {minimum} samples, not {n_times}. "
            "Use a longer window or a higher sampling rate."
        )
