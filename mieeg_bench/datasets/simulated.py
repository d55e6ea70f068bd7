"""Simulated motor imagery: continuous EEG that needs no download."""

import hashlib
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import mne
import numpy as np
from moabb.datasets.base import BaseDataset
from numpy.typing import NDArray
from scipy import fft
from scipy.interpolate import make_interp_spline

from mieeg_bench.core.electrodes import standard_info
from mieeg_bench.core.facts import Facts
from mieeg_bench.core.schema import check_distinct, checked, number, whole
from mieeg_bench.datasets.head import directions_of, electrode_directions, lead_field, unit
from mieeg_bench.errors import InputError, blaming, did_you_mean

Array = NDArray[np.float64]

CHANNELS_2A = (
    "Fz", "FC3", "FC1", "FCz", "FC2", "FC4", "C5", "C3", "C1", "Cz", "C2", "C4", "C6",
    "CP3", "CP1", "CPz", "CP2", "CP4", "P1", "Pz", "P2", "POz",
)  # fmt: skip

# Each rhythm's source lies under an electrode. Amplitudes are microvolts RMS right above it.
_RHYTHMS = {"C3": 14.0, "C4": 14.0, "Cz": 9.0, "C5": 6.0, "C6": 6.0, "Oz": 8.0}
_AREAS = {"left_hand": ["C4"], "right_hand": ["C3"], "feet": ["Cz"], "tongue": ["C5", "C6"]}
_BETA_TO_MU = 0.55
_N_BACKGROUND = 32
_BACKGROUND_MICROVOLTS = 6.0
_SENSOR_MICROVOLTS = 1.0
_LAPSE_RATE = 0.22  # trials without imagery: no decoder can be perfect

# In seconds.
_TRIAL = 4.0
_REST = (2.0, 3.0)
_MARGIN = 4.0
_LATENCY = (0.1, 0.4)
_RAMP = 0.3

# Where the eyes go at each class's cue: to the right, and up.
_GAZE = {"left_hand": (-1, 0), "right_hand": (1, 0), "feet": (0, -1), "tongue": (0, 1)}
_GLANCE = ([0.2, 0.3, 1.5, 1.8], [0, 1, 1, 0])  # seconds from the cue, and how far the eyes are
_DRIFT_SECONDS = 30

_MIN_SFREQ = 64  # the beta rhythm must lie below half the rate


@dataclass(frozen=True)
class _Brain:
    """What differs between subjects, and drifts between sessions."""

    rhythm_sites: Array
    background_sites: Array
    amplitudes: Array
    mu_hz: float
    beta_hz: float
    depth: float  # the share of a rhythm's amplitude that imagery removes

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "_Brain":
        """Return a subject's brain."""
        return cls(
            rhythm_sites=unit(rng.normal(directions_of(list(_RHYTHMS)), 0.05)),
            background_sites=_spread_over_head(rng),
            amplitudes=np.array(list(_RHYTHMS.values())) * rng.lognormal(0, 0.1, len(_RHYTHMS)),
            mu_hz=rng.uniform(9.5, 11.5),
            beta_hz=rng.uniform(19, 23),
            depth=rng.uniform(0.6, 0.8),
        )

    def drifted(self, rng: np.random.Generator) -> "_Brain":
        """Return it on another day, with the cap placed anew."""
        cap_shift = rng.normal(0, 0.025, 3)
        return replace(
            self,
            rhythm_sites=unit(self.rhythm_sites + cap_shift),
            background_sites=unit(self.background_sites + cap_shift),
            amplitudes=self.amplitudes * rng.lognormal(0, 0.06, len(_RHYTHMS)),
            mu_hz=self.mu_hz + rng.normal(0, 0.2),
            beta_hz=self.beta_hz + rng.normal(0, 0.4),
        )


class Simulated(BaseDataset):
    """Simulated EEG in which imagery weakens the mu and beta rhythms of the matching cortex.

    The sources are radial dipoles in a homogeneous sphere. 32 have 1/f spectra, and each electrode
    adds 1 µV of white noise. Six more, under C3, C4, Cz, C5, C6 and Oz, each have a mu peak
    (9.5–11.5 Hz) and a beta peak (19–23 Hz).

    Imagery takes 60–80 % off the amplitude under C4 (left hand), C3 (right hand), Cz (feet), or C5
    and C6 (tongue). It starts 0.1–0.4 s after the cue and fades after 4 s, and 22 % of trials lack
    it. Subjects and sessions differ in the sources' places, amplitudes and peak frequencies.

    Parameters
    ----------
    n_subjects, n_sessions, n_runs : int
        The subjects, the sessions of each, and the runs in a session.
    n_trials : int
        The trials of one class in one run.
    classes : list of str
        Two or more of left_hand, right_hand, feet and tongue.
    channels : list of str
        10-20, 10-10 or 10-05 names. By default the 22 of BCI IV 2a.
    sfreq : float
        The rate, of at least 64 Hz.
    seed : int
        A subject's data depend on it and not on `n_subjects`, nor a channel's on the others.
    eye_movement : float
        A planted fault: the size in µV of a glance after each cue, in a direction for each class.
    drift : float
        A planted fault: each run has its classes in blocks, and each channel's log gain wanders by
        this much.
    """

    facts = Facts(order="time", continuous=True)

    def __init__(
        self,
        n_subjects: int = 4,
        n_sessions: int = 2,
        n_runs: int = 2,
        n_trials: int = 15,
        classes: Sequence[str] = ("left_hand", "right_hand"),
        channels: Sequence[str] = CHANNELS_2A,
        sfreq: float = 250,
        seed: int = 0,
        eye_movement: float = 0,
        drift: float = 0,
    ) -> None:
        n_subjects = checked("n_subjects", n_subjects, *whole(1))
        n_sessions = checked("n_sessions", n_sessions, *whole(1))
        self.n_runs = checked("n_runs", n_runs, *whole(1))
        self.n_trials = checked("n_trials", n_trials, *whole(1))
        self.seed = checked("seed", seed, *whole(0))
        self.classes = _names("classes", classes, _AREAS, minimum=2)
        self.channels = _names("channels", channels, electrode_directions(), minimum=1)
        self.sfreq = checked("sfreq", sfreq, *number(_MIN_SFREQ))
        self.eye_movement = checked("eye_movement", eye_movement, *number(0, 1000))
        self.drift = checked("drift", drift, *number(0, 2))
        # MOABB keys its caches and results by the code alone.
        counts = (n_subjects, n_sessions, self.n_runs, self.n_trials, self.seed)
        arguments = " ".join(map(str, (*counts, self.sfreq, *self.classes, *self.channels)))
        if self.eye_movement or self.drift:
            arguments += f" {self.eye_movement} {self.drift}"
        super().__init__(
            subjects=list(range(1, n_subjects + 1)),
            sessions_per_subject=n_sessions,
            events={name: code for code, name in enumerate(self.classes, start=1)},
            code=f"Simulated-{hashlib.sha256(arguments.encode()).hexdigest()[:8]}",
            interval=[0, _TRIAL],
            paradigm="imagery",
        )

    def data_path(self, subject: int, *_: object, **__: object) -> list[Path]:
        """Return no files, since the data are made on demand."""
        return []

    def _get_single_subject_data(self, subject: int) -> dict[str, dict[str, mne.io.BaseRaw]]:
        brain = _Brain.draw(self._rng(subject))
        sessions = {}
        for session in range(self.n_sessions):
            today = brain.drifted(self._rng(subject, session))
            sessions[str(session)] = {
                str(run): self._record(today, (subject, session, run)) for run in range(self.n_runs)
            }
        return sessions

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def _record(self, brain: _Brain, run_key: tuple[int, int, int]) -> mne.io.BaseRaw:
        rng = self._rng(*run_key)
        in_blocks = np.repeat(self.classes, self.n_trials)
        mixed = rng.permutation(in_blocks)  # drawn in any case, so that the later draws stay
        labels = in_blocks if self.drift else mixed
        periods = _TRIAL + rng.uniform(*_REST, len(labels))
        cues = np.round((_MARGIN + np.cumsum(periods) - periods) * self.sfreq) / self.sfreq
        n_times = fft.next_fast_len(int((cues[-1] + _TRIAL + _MARGIN) * self.sfreq), real=True)
        times = np.arange(n_times) / self.sfreq
        freqs = fft.rfftfreq(n_times, 1 / self.sfreq)

        spectrum = _peak(freqs, brain.mu_hz, 1.0) + _BETA_TO_MU**2 * _peak(
            freqs, brain.beta_hz, 2.0
        )
        rhythms = _noise(rng, spectrum, len(_RHYTHMS), n_times) * brain.amplitudes[:, None]
        rhythms *= _envelopes(rng, brain.depth, labels, cues, times)
        one_over_f = 1 / np.maximum(freqs, 0.5)
        background = _BACKGROUND_MICROVOLTS * _noise(rng, one_over_f, _N_BACKGROUND, n_times)

        electrodes = directions_of(self.channels)
        microvolts = lead_field(electrodes, brain.rhythm_sites) @ rhythms
        microvolts += lead_field(electrodes, brain.background_sites) @ background
        if self.eye_movement:
            microvolts += self.eye_movement * _glances(electrodes, labels, cues, times)
        for signal, name in zip(microvolts, self.channels, strict=True):
            sensor = self._rng(*run_key, zlib.crc32(name.encode()))
            signal += _SENSOR_MICROVOLTS * sensor.standard_normal(n_times)
            if self.drift:
                signal *= np.exp(self.drift * _log_gain(sensor, times))

        info = standard_info(self.channels, self.sfreq)
        info["description"] = "simulated"
        raw = mne.io.RawArray(microvolts * 1e-6, info, verbose=False)
        return raw.set_annotations(mne.Annotations(cues, _TRIAL, labels))


def _spread_over_head(rng: np.random.Generator) -> Array:
    """Return directions that cover the head down to the ears evenly, along a jittered spiral."""
    height = np.linspace(0.98, -0.1, _N_BACKGROUND)
    angle = rng.uniform(0, 2 * np.pi) + np.pi * (3 - np.sqrt(5)) * np.arange(_N_BACKGROUND)
    radius = np.sqrt(1 - height**2)
    spiral = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    return unit(rng.normal(spiral, 0.08))


def _peak(freqs: Array, centre: float, width: float) -> Array:
    return np.exp(-0.5 * ((freqs - centre) / width) ** 2) / width


def _noise(rng: np.random.Generator, power: Array, n_sources: int, n_times: int) -> Array:
    """Return independent Gaussian signals of variance 1 whose spectrum has the shape `power`."""
    white = rng.standard_normal((n_sources, 2 * len(power))).view(np.complex128)
    return fft.irfft(white * np.sqrt(power / (4 * power.sum())), n_times, norm="forward")


def _envelopes(
    rng: np.random.Generator, depth: float, labels: NDArray[np.str_], cues: Array, times: Array
) -> Array:
    """Return each rhythm's relative amplitude (rhythms, times), which is 1 at rest."""
    envelopes = np.ones((len(_RHYTHMS), len(times)))
    for label, cue in zip(labels, cues, strict=True):
        effort = rng.uniform(0.8, 1.2) * (rng.random() > _LAPSE_RATE)
        start, end = cue + rng.uniform(*_LATENCY), cue + _TRIAL
        span = slice(*np.searchsorted(times, [start, end + _RAMP]))
        imagery = np.interp(times[span], [start, start + _RAMP, end, end + _RAMP], [0, 1, 1, 0])
        for area in _AREAS[label]:
            envelopes[list(_RHYTHMS).index(area), span] -= depth * effort * imagery
    return envelopes


def _glances(electrodes: Array, labels: NDArray[np.str_], cues: Array, times: Array) -> Array:
    """Return the potential (channels, times) of a glance after each cue, about 1 by the eyes."""
    right, front = electrodes[:, 0], electrodes[:, 1]
    spread = np.exp(2 * (front - 0.7))[:, None] * np.column_stack([right, np.full_like(right, 0.5)])
    gaze = np.zeros((2, len(times)))
    for label, cue in zip(labels, cues, strict=True):
        gaze += np.outer(_GAZE[label], np.interp(times - cue, *_GLANCE))
    return spread @ gaze


def _log_gain(rng: np.random.Generator, times: Array) -> Array:
    """Return a smooth random course of deviation about 1, as an electrode's contact drifts."""
    knots = np.linspace(0, times[-1], max(4, round(times[-1] / _DRIFT_SECONDS)))
    return make_interp_spline(knots, rng.standard_normal(len(knots)))(times)


def _names(
    name: str, values: Sequence[str], known: Collection[str], minimum: int
) -> tuple[str, ...]:
    if isinstance(values, str) or np.ndim(values) != 1 or len(values) < minimum:
        raise InputError(f"{name} is {values!r}. Give a list of {minimum} or more names.")
    names = tuple(map(str, values))
    with blaming(name):
        for value in names:
            if value not in known:
                raise InputError(f'"{value}" cannot be simulated. {did_you_mean(value, known)}')
        return check_distinct(names)
