"""A study's protocol in words."""

from collections.abc import Iterator, Sequence

from mieeg_bench.core.trial_kinds import CUED, WINDOWS
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.report.numbers import count, grouped, listed
from mieeg_bench.store import DatasetRecord, PipelineRecord
from mieeg_bench.study import Study

_EYE_MOVEMENT_BELOW = 4  # Hz
_FILTERS = {
    "causal": "Each trial was filtered with a zero-phase Butterworth filter that saw no sample "
    "after the trial's end and none across a break in the recording.",
    "iir": "Recordings were filtered with a zero-phase Butterworth filter.",
    "fir": "Recordings were filtered with a zero-phase Hamming-window FIR filter.",
}


def protocol_text(
    study: Study, dataset: DatasetRecord, pipelines: Sequence[PipelineRecord] = ()
) -> str:
    """Describe the evaluation, the trials, their cleaning, and these pipelines' alignments."""
    return " ".join(_sentences(study, dataset, pipelines))


def _sentences(
    study: Study, dataset: DatasetRecord, pipelines: Sequence[PipelineRecord]
) -> Iterator[str]:
    trials, online, kind = study.trials, study.online, trials_noun(study)
    yield (
        f"{study.evaluation.describe(dataset.split)} on {count(len(dataset.subjects), 'subject')} "
        f"and {dataset.n_trials:,} {kind} of {_listed(dataset.classes)}."
    )
    if online:
        timing = f"windows of {online.window:g} s every {online.step:g} s"
    else:
        end = trials.tmax or round(trials.tmin + dataset.n_times / dataset.sfreq, 3)
        timing = f"{trials.tmin:g} to {end:g} s from the cue"
    channels = count(len(dataset.channels), "channel")
    if len(dataset.channels) <= 8:
        channels += f" ({_listed(dataset.channels)})"
    yield f"{_band(*trials.edges)}, {timing}, {channels} at {dataset.sfreq:g} Hz."
    yield f"{'Seeds' if len(study.seeds) > 1 else 'Seed'} {_listed(study.seeds)}."
    yield from _cleaning(trials, dataset, kind)
    yield from _alignments(pipelines, bool(online))
    if dataset.others:
        yield _others(study, dataset)
    if dataset.order == "by_class":
        yield "The trials are stored sorted by class, and not as they were recorded."


def trials_noun(study: Study) -> str:
    """Return what the study scores: trials or windows."""
    return (WINDOWS if study.online else CUED).noun


def _others(study: Study, dataset: DatasetRecord) -> str:
    others = listed([f"{code} ({count(n, 'subject')})" for code, n in dataset.others.items()])
    channels = "the shared channels"
    if study.match_channels == "interpolate":
        channels = "channels that it lacks interpolated by spherical splines"
    how = "also" if dataset.code in dataset.trained_on else "only"
    return f"Models were trained {how} on {others}, without the tested people and with {channels}."


def _alignments(pipelines: Sequence[PipelineRecord], is_online: bool) -> Iterator[str]:
    groups = grouped(
        (_alignment(p.align, p.centres_features, is_online), p.name) for p in pipelines if p.align
    )
    for text, names in groups.items():
        start = "Each" if len(names) == len(pipelines) else f"For {listed(names)}, each"
        yield f"{start} {text}"


def _alignment(method: str, centres_features: bool, is_online: bool) -> str:
    """Return a sentence without its first word, "each"."""
    causal, _, metric = method.rpartition("-")
    used = "those recorded so far" if causal else "all of them"
    if centres_features:
        mean = "its run's running mean" if is_online else f"the mean of {used}"
        whose = "window's phase kernels" if is_online else "subject's and session's phase kernels"
        return (
            f"{whose} came from the unaligned signal, and {mean} was subtracted from their "
            "logarithms, band by band, test trials included, without labels."
        )
    if is_online:
        mean = "log-Euclidean" if metric == "riemannian" else "Euclidean"
        return f"window was re-centred on its run's running {mean} mean covariance."
    return (
        f"subject's and session's trials were re-centred on the {metric.capitalize()} mean "
        f"covariance of {used}, test trials included, without labels."
    )


def _cleaning(trials: TrialSettings, dataset: DatasetRecord, kind: str) -> list[str]:
    bads = [f"{_listed(v)} (subject: {k})" for k, v in (trials.bad_channels or {}).items()]
    flat = dict.fromkeys(f"{row['channel']} (subject {row['subject']})" for row in dataset.flat)
    subjects = set(map(str, dataset.subjects))  # datasets that only train have rows there too
    facts = {
        "Interpolated: {}.": bads,
        "Notch: {} Hz.": trials.notch,
        "Reference: {}.": trials.reference,
        "Amplitude limit: {} µV peak to peak.": trials.max_amplitude,
        kind.capitalize() + " dropped: {}.": sum(
            str(row["subject"]) in subjects for row in dataset.dropped
        ),
        "Flat channels: {}.": list(flat),
    }
    return [text.format(_listed(value)) for text, value in facts.items() if value]


def admits_eye_movement(study: Study, dataset: DatasetRecord) -> bool:
    """Tell whether real recordings keep the slow frequencies of eye movement."""
    return not dataset.simulated and ((study.trials.edges[0] or 0) < _EYE_MOVEMENT_BELOW)


def _band(low: float | None, high: float | None) -> str:
    if high is None:
        return f"Above {low:g} Hz" if low else "No filter"
    return f"{low:g}–{high:g} Hz" if low else f"Below {high:g} Hz"


def _listed(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def filter_method(study: Study) -> list[str]:
    """Say how the trials were filtered, or how an online study's windows were decoded."""
    online = study.online
    if online:
        return [
            f"Windows of {online.window:g} s were decoded every {online.step:g} s, after a causal "
            "Butterworth filter, and labelled by their middle, with the time between trials as "
            "rest. Training used thinned windows with balanced classes, none of which overlapped a "
            "tested one. A command needed smoothed probabilities above a threshold for a dwell "
            "time, and was followed by a silence. Unless stated, these were chosen on held-out "
            f"training windows for the most hits at up to {online.false_per_minute:g} false "
            "commands a minute."
        ]
    return [_FILTERS[study.trials.filter]] if any(study.trials.edges) else []
