"""What a pipeline saw of the test trials, beside the one that it predicted."""

from collections.abc import Iterable
from typing import Literal

from mieeg_bench.preprocessing.settings import is_causal

# From least to most: no other test trial, the earlier ones, all of them, or labels as well.
Access = Literal["none", "causal", "unlabelled", "labelled"]
ADAPTED = "adapted to the test trials"


def over_fits(found: Iterable[Access | None]) -> Access | None:
    """One fit can show that a pipeline uses other test trials, and only all that it does not."""
    kinds = set(found)
    if "unlabelled" in kinds:
        return "unlabelled"
    return "none" if kinds == {"none"} else None


def with_alignment(access: Access | None, align: str | None) -> Access | None:
    """Return the access of a pipeline whose trials were aligned beforehand."""
    if not align or align == "none":
        return access
    if not is_causal(align):
        return "unlabelled"
    return "causal" if access == "none" else access


def beyond_alignment(access: str, align: str | None) -> bool:
    """Tell whether a row of results shows more access than its alignment explains."""
    return access == "unlabelled" and with_alignment("none", align) != access
