"""Test access: what a pipeline may see of the tested person, beside the trial that it predicts."""

from typing import Literal, get_args

Access = Literal["none", "causal", "unlabelled", "labelled"]
ACCESSES: tuple[Access, ...] = get_args(Access)  # from least to most
SEEN: dict[Access, str] = {
    "none": "no other test trial",
    "causal": "the tested person's earlier trials, without labels",
    "unlabelled": "all of the tested person's trials, without labels",
    "labelled": "also the labels of the tested person's first trials",
}


def most_access(*accesses: Access | None) -> Access:
    """Return the widest of these. None counts as "none"."""
    return max((access or "none" for access in accesses), key=ACCESSES.index, default="none")


def exceeds(access: Access, limit: Access) -> bool:
    """Tell whether an access shows more than the limit does."""
    return ACCESSES.index(access) > ACCESSES.index(limit)


def alignment_access(method: str | None, is_online: bool) -> Access:
    """Return what an alignment needs. In an online study, every method is a running mean."""
    if method is None:
        return "none"
    return "causal" if is_online or method.startswith("causal") else "unlabelled"
