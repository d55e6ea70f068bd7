"""What a saved decoder says of itself. Released fields keep their name and meaning."""

from typing import Any

from pydantic import BaseModel, model_serializer

from mieeg_bench.core.access import Access
from mieeg_bench.core.read_options import ReadOptions
from mieeg_bench.preprocessing.settings import Online, TrialSettings
from mieeg_bench.store.records import CalibrationRule

# Format 5 has no `calibration` and `personal`, and format 4 no `centres_features`, `test_access`
# and `handover`. Format 3 also has fewer `options`. Format 2 has no `options` and `online`, and
# format 1 no `unit` and `signal` either.
FORMAT = 6


class Reading(BaseModel):
    """How to find channels and trials in a recording."""

    markers: dict[str, list[str]]  # by class, though a prediction uses their times alone
    offset: float  # seconds from a marker to its cue
    rename: dict[str, str] = {}
    exclude: list[str] = []
    bids: bool = False  # whether the training markers came from BIDS sidecars
    file_is_trial: bool = False  # whether each training file was one trial, with no marker
    unit: float | None = None  # the volts of a 1 in a file, if the study stated them for all files
    options: ReadOptions = ReadOptions()  # what the study told about its files
    has_own_codes: bool = True  # or else a public dataset's, which name no class in another lab

    def options_with(self, given: ReadOptions) -> ReadOptions:
        """Return the options given for a new file, and for the others those of the training.

        The training files' `channel_names` are left out, as a file's own names come first.
        """
        stated = {name: value for name, value in given if value is not None}
        return self.options.model_copy(update={"channel_names": None} | stated)


class Preprocessing(TrialSettings):
    """A study's trial settings with nothing left to the dataset."""

    montage: list[str] | None  # the channels behind an average reference or an interpolation
    filter_bank: list[tuple[float, float]] | None
    centres_features: bool = False  # whether `align` centres the network's, and whitens no trial

    @model_serializer(mode="wrap")
    def _as_released(self, handler: Any) -> dict[str, Any]:
        content = {name: value for name, value in handler(self).items() if name != "classes"}
        reference = "average" if self.reference == ["average"] else self.reference
        return content | {
            "band": self.edges,
            "reference": reference,
            "bad_channels": self.bad_for_all,
        }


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


class Signal(BaseModel):
    """What the training sessions' trials were like."""

    amplitude: tuple[float, float]  # the smallest and the largest session's, in µV
    correlations: str  # of each pair of channels, row by row, as a mean over sessions
    spread: float  # the furthest session's RMS difference from those


class Calibrating(BaseModel):
    """What `adapt` needs of the study, beside the fitted steps."""

    rule: CalibrationRule
    param_grid: dict[str, list[Any]] | list[dict[str, list[Any]]] | None
    online: Online | None  # with only those parts of its rule that the study stated
    signatures: list[str]  # of the training recordings


class HeldOut(BaseModel):
    """A score with its 95 % interval, as fractions."""

    score: float
    low: float
    high: float


class Check(BaseModel):
    """How the shared model and an adapted one did on a person's held-out trials."""

    metric: str
    n_trials: int
    n_folds: int
    before: HeldOut
    after: HeldOut
    p: float  # of McNemar's test


class Personal(BaseModel):
    """Whom a decoder was adapted to."""

    weight: float  # the personal model's share of the probabilities
    recordings: list[str]  # their files' names
    signatures: list[str]
    n_sessions: int
    n_trials: int
    check: Check | None  # None if no trial could be held out


class Card(BaseModel):
    """The content of `decoder.json`: all that makes new trials as the training trials were."""

    format: int = FORMAT
    classes: list[str]
    reading: Reading
    preprocessing: Preprocessing
    training: Training
    signal: Signal | None = None  # None for a model that aligns, and so takes any scale
    online: Online | None = None  # of a streaming decoder, with every part of its rule
    test_access: Access | None = None  # as in the study's tables
    handover: Access = "none"  # under which the steps get a person's trials, once these are aligned
    calibration: Calibrating | None = None  # None for a transfer method
    personal: Personal | None = None  # of a decoder from `adapt`
    versions: dict[str, str]

    def has_learned(self, signature: str) -> bool:
        """Tell whether the recording with this signature is known to be trained or adapted on."""
        return any(
            signature in part.signatures for part in (self.calibration, self.personal) if part
        )
