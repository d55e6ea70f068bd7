"""What a saved decoder says of itself. Released fields keep their name and meaning."""

from typing import Any

from pydantic import BaseModel

FORMAT = 1


class Reading(BaseModel):
    """How to find channels and trials in a recording."""

    markers: dict[str, list[str]]  # by class, though a prediction uses their times alone
    offset: float  # seconds from a marker to its cue
    rename: dict[str, str] = {}
    exclude: list[str] = []
    bids: bool = False  # whether the training markers came from BIDS sidecars


class Preprocessing(BaseModel):
    """A study's trial settings with nothing left to the dataset."""

    channels: list[str]
    tmin: float
    tmax: float
    band: tuple[float | None, float | None]
    filter: str
    sfreq: float
    reference: str | list[str] | None
    notch: list[float] | None
    bad_channels: list[str]
    montage: list[str] | None  # the channels behind an average reference or an interpolation
    max_amplitude: float | None
    align: str | None
    filter_bank: list[tuple[float, float]] | None


class Training(BaseModel):
    """Where the model is from. `steps` hold the settings that a search chose."""

    study: str
    dataset: str
    pipeline: str
    steps: list[dict[str, Any]]
    augment: list[str]
    n_candidates: int
    seed: int
    n_subjects: int
    n_trials: int
    trials_per_session: int  # the median


class Card(BaseModel):
    format: int = FORMAT
    classes: list[str]
    reading: Reading
    preprocessing: Preprocessing
    training: Training
    versions: dict[str, str]
