"""The alignments' names. They stand apart, so that a misspelt one is refused without a wait."""

from mieeg_bench.errors import InputError, did_you_mean

ALIGNMENTS = ("euclidean", "riemannian", "causal-euclidean", "causal-riemannian")


def check_alignment(method: object) -> None:
    if method is not None and method not in ALIGNMENTS:
        raise InputError(f'unknown alignment "{method}". {did_you_mean(method, ALIGNMENTS)}')
