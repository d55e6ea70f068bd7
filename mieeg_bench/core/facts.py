"""What a source states about its recordings. The checks go by these, and never by its name."""

from typing import Annotated, Literal

from pydantic import Field

from mieeg_bench.core.schema import Number, Section, Text, Whole


class Facts(Section):
    """The defaults are the cautious answers. A dataset states others in its attribute `facts`."""

    # How a session's trials are stored. With "by_class" they were recorded mixed, and then sorted.
    order: Literal["time", "by_class", "unknown"] = "unknown"
    # Whether each run is unbroken but for marked breaks, and every task in it is marked in full.
    continuous: bool = False
    # How many consecutive epochs are cut from one trial.
    epochs_per_trial: Annotated[Whole, Field(ge=1)] = 1
    # The seconds from the cue that shows the class to the start of the dataset's `interval`.
    cue_lead: Annotated[Number, Field(ge=-100, le=100)] = 0
    # Whether the tasks are those of one arm or one hemisphere, so that they have no mirror image.
    one_sided: bool = False
    # The most sessions that a subject has. With None, the files decide.
    sessions: Annotated[Whole, Field(ge=1)] | None = None
    # Datasets that share one of these names number the same people alike. The first is in tables.
    people: tuple[Text, ...] = ()
