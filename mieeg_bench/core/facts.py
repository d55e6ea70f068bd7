"""What a source states about its recordings. The checks go by these, and never by its name."""

from typing import Annotated, Literal

from pydantic import Field

from mieeg_bench.core.schema import Section, Whole


class Facts(Section):
    """The defaults are the cautious answers."""

    # How a session's trials are stored. With "by_class" they were recorded mixed, and then sorted.
    order: Literal["time", "by_class", "unknown"] = "unknown"
    # Whether each run is unbroken but for marked breaks, and every task in it is marked in full.
    continuous: bool = False
    # How many consecutive epochs are cut from one trial.
    epochs_per_trial: Annotated[Whole, Field(ge=1)] = 1
