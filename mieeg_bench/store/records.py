"""The JSON records of a run folder. Released fields keep their name and meaning."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, field_serializer, model_validator

from mieeg_bench.core.access import Access
from mieeg_bench.study import Study

FORMAT = 2  # since which a study can have several evaluations

# What a trial is known by, where settings that drop other trials give it another number.
TRIAL_IDENTITY = ["dataset", "subject", "session", "run", "onset"]

# Code and settings, below the folder of copies and not hidden. Other kinds may hold recordings.
COPIED_NAME = r"(?i)^([^./\\:][^/\\:]*/)*[^./\\:][^/\\:]*\.(py|ya?ml|json|toml)$"


class SessionRecord(BaseModel):
    """A tested session, and the folds whose test trials include some of its trials."""

    subject: int | str
    session: str
    folds: list[int]


class DatasetRecord(BaseModel):
    """The trials of one dataset. `code` is the name in the tables' `dataset` column."""

    code: str
    name: str
    simulated: bool
    subjects: list[int | str]
    classes: list[str]
    channels: list[str]
    sfreq: float
    n_times: int
    n_sessions: int
    n_trials: int
    largest_class: float  # its share of the tested trials
    split: str
    tested: list[SessionRecord]
    trial_keys: dict[str, str] = {}  # a digest of each subject's trials
    dropped: list[dict[str, Any]] = []  # subject, session, run, onset, label, reason
    flat: list[dict[str, Any]] = []  # subject, session, run, channel
    warnings: list[str] = []
    trained_on: list[str] = []  # the datasets' codes, unless it is this one alone
    doi: str | None = None
    command_seconds: float = 0  # of an online study: how long after its cue a command counts
    others: dict[str, int] = {}  # the datasets that it is matched with, and their subjects
    cohorts: list[str] = []  # the names under which its people are known. Older records lack them
    order: str = "unknown"  # in which a session's trials are stored, as in `Facts`


class PipelineRecord(BaseModel):
    """A pipeline's steps in MOABB's format, with the study's changes applied."""

    name: str
    base: str | None
    steps: list[dict[str, Any]]
    param_grid: dict[str, Any] | list[dict[str, Any]] | None = None
    filter_bank: bool = False  # whether it takes the trials in several bands
    code: str = ""  # a digest of the revisions, the versions and the user's classes that fit it
    own_code: str | None = None  # a digest of the user's part of it, and of the files it names
    augment: list[str] = []
    align: str | None = None  # its method
    centres_features: bool = False  # whether that centres its features, and whitens no signal
    test_access: Access | None = None  # older records leave it to their folds
    space: dict[str, Any] = {}  # the settings that a search could change
    start: str = ""  # in words, the weights that a pretrained or a foundation model starts from


class Entry(BaseModel, frozen=True):
    """One fit that the study asks for. `key` names its folder and covers all that decides it."""

    key: str = Field(pattern="^[0-9a-f]+$")  # so that no manifest can point outside its folder
    dataset: str
    pipeline: str
    seed: int
    fold: int


class ControlRecord(BaseModel):
    """How a control did on one dataset. If it could not run, `p` is None and `sees` says why."""

    control: str
    dataset: str
    sees: str
    p: float | None = None
    subjects: list[dict[str, Any]] = []  # subject, accuracy, n_trials
    n_controls: int = 3  # of its run
    evaluation: str | None = None  # its name, in a study of several

    @property
    def p_corrected(self) -> float | None:
        """Bonferroni's correction over the controls."""
        return None if self.p is None else min(1.0, self.n_controls * self.p)

    @property
    def beats_chance(self) -> bool:
        """Whether the control is significant after that correction."""
        return self.p_corrected is not None and self.p_corrected < 0.05


class SweepPoint(BaseModel):
    """The study with one setting changed. `draw` numbers the repeats of a random choice."""

    setting: str
    value: str
    draw: int
    is_own: bool  # whether the value is the study's own
    pipelines: list[str]  # those that the setting applies to
    manifest: "Manifest"
    controls: list[ControlRecord] = []


class SkipRecord(BaseModel):
    """A dataset that cannot take one of the study's evaluations."""

    dataset: str
    evaluation: str  # its name
    reason: str  # a sentence that may start in lower case

    def __str__(self) -> str:
        return f"{self.evaluation} skips {self.dataset}: {self.reason}"


class Manifest(BaseModel):
    """What the study last run in this folder consists of. `study` has every default filled in.

    A study of several evaluations has a manifest for each in `evaluations`, and only these have
    datasets, pipelines, entries and points.
    """

    format: int = FORMAT
    study: Study
    versions: dict[str, str]
    revisions: dict[str, int] = {}  # of this package's components
    datasets: list[DatasetRecord]
    pipelines: list[PipelineRecord]
    entries: list[Entry]
    refits: int = 0  # how often all fits were forced, which is part of their keys
    points: list[SweepPoint] = []
    evaluations: list["Manifest"] = []
    skipped: list[SkipRecord] = []
    # The user's own files by their names. Each character stands for a byte, as in Latin-1.
    copies: dict[Annotated[str, Field(pattern=COPIED_NAME)], str] = {}
    not_copied: list[str] = []  # what else of the user's the study needs, besides recordings
    requirements: str = ""  # the text of requirements.txt. Older records lack it

    @property
    def by_evaluation(self) -> list["Manifest"]:
        """A manifest for each evaluation, in the study's order."""
        return self.evaluations or [self]

    @property
    def own_entries(self) -> list[Entry]:
        """The fits of all evaluations, without those of a sweep."""
        return [entry for part in self.by_evaluation for entry in part.entries]

    @property
    def all_entries(self) -> list[Entry]:
        """The study's fits, and those of its sweep."""
        points = (point for part in self.by_evaluation for point in part.points)
        return self.own_entries + [entry for point in points for entry in point.manifest.entries]

    @model_validator(mode="after")
    def _with_alignments(self) -> Self:
        """Where a record names no method, as earlier releases' do, the study's was used."""
        for pipeline in self.pipelines:
            if "align" not in pipeline.model_fields_set:
                pipeline.align = self.study.trials.align
        return self

    @field_serializer("study")
    def _as_stated(self, study: Study) -> dict[str, Any]:
        return study.model_dump(mode="json", exclude_unset=True)


class CandidateRecord(BaseModel):
    """One set of settings that a fold's search tried. `score` is None if it failed."""

    settings: dict[str, Any]
    score: float | None
    seconds: float
    chosen: bool = False
    error: str | None = None


class FilesRead(BaseModel):
    """The checksums of the files that the user's code read in a fit. None is for an absent one."""

    checksums: dict[str, str | None]
    folders: list[str]  # the working folder and those of that code, to find the files after a move


class CalibrationRule(BaseModel):
    """What a rehearsal on training people chose, for any number of a new person's trials."""

    worth: int  # of the shared model, in trials of that person
    tuning: str | None  # of a network: "all", "gentle" or "head"
    epochs: int  # of that tuning
    n_rehearsed: int = 0  # people


class FoldRecord(BaseModel):
    """How one fit went. `curves` maps a network's measures to their value after each epoch."""

    n_train: int
    fit_seconds: float
    predict_seconds: float
    device: str = "cpu"
    adapt_seconds: float | None = None  # of a network that adapts, for each tested person
    n_parameters: int | None = None
    flops: int | None = None  # of a network, for one trial
    feature_seconds: float | None = None  # for the training trials' features, before the fit
    latency_seconds: float | None = None  # for one trial alone
    cost_not_measured: str | None = None
    best_epoch: int | None = None
    settled: dict[str, int | float | bool] = {}  # the settings that a recipe leaves to the trials
    steps: int | None = None  # of the optimiser
    usual_steps: int | None = None  # that the common recipe gives such a fold
    train_score: float | None = None  # balanced accuracy on the training trials
    curves: dict[str, list[float | None]] = {}
    model_not_saved: str | None = None
    candidates: list[CandidateRecord] = []
    files_read: FilesRead | None = None
    source: str | None = None  # the digest of the source and the libraries that fitted it
    calibration: CalibrationRule | None = None
    own_weights: dict[int, float] = {}  # the personal model's, by n, before there was such a rule
    rule: dict[str, float] | None = None  # by which an online study gave its commands
    test_access: Access | None = None  # as an earlier release found it, alignment aside
