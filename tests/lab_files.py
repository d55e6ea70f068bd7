"""White noise with randomly labelled cues, written as labs' files."""

from types import SimpleNamespace

import edfio
import mne
import numpy as np

from mieeg_bench.datasets import Recordings
from mieeg_bench.paradigms import ImageryTrials
from mieeg_bench.preprocessing.preprocessor import Preprocessor
from tests.studies import benchmark_of

NAMES = ["F7", "F8", "FC3", "FC4", "C3", "Cz", "C4", "Pz"]
SFREQ, SECONDS = 128, 150
CUES = np.arange(3, 147, 6)
EVENTS = {"1": "left", "2": "right"}
CODES = np.random.default_rng(0).permutation([1, 2] * 12)
LABELS = [EVENTS[str(code)] for code in CODES]
MARKERS = list(zip(CUES, map(str, CODES), strict=True))


def noise(seed=0, n_chans=8, sfreq=SFREQ):
    """In microvolts."""
    return np.random.default_rng(seed).normal(0, 10, (n_chans, SECONDS * sfreq))


def trigger(label, sfreq=SFREQ, samples=1):
    line = np.zeros(SECONDS * sfreq)
    for step in range(samples):
        line[CUES * sfreq + step] = CODES
    return edfio.EdfSignal(line, sfreq, label=label, physical_range=(-32768, 32767))


def write_edf(
    path, values, markers=MARKERS, unit="uV", names=NAMES, extra=(), sfreq=SFREQ, **header
):
    signals = [
        edfio.EdfSignal(row, sfreq, label=name, physical_dimension=unit)
        for row, name in zip(values, names, strict=True)
    ]
    annotations = [edfio.EdfAnnotation(onset, None, text) for onset, text in markers]
    edfio.Edf([*signals, *extra], annotations=annotations, **header).write(path)


def as_raw(values, markers=MARKERS, names=NAMES, sfreq=SFREQ):
    raw = mne.io.RawArray(values * 1e-6, mne.create_info(names, sfreq, "eeg"), verbose="error")
    onsets, texts = zip(*markers, strict=True)
    return raw.set_annotations(mne.Annotations(onsets, 0, texts))


def collect(folder, files="{subject}.*", events=EVENTS, trials=None, **settings):
    dataset = Recordings(files, events, root=folder, **settings)
    paradigm = ImageryTrials(**trials or {})
    with mne.use_log_level("error"):
        joined = paradigm.get_data(dataset)
        preprocessor = Preprocessor.for_dataset(dataset, paradigm._settings())
        notes = [preprocessor.load(dataset, subject).notes for subject in dataset.subject_list]
    dropped = [row for own in notes for row in own["dropped"]]
    return SimpleNamespace(joined=joined, labels=joined[1].tolist(), dropped=dropped)


def trials_in(folder, **settings):
    return np.asarray(collect(folder, **settings).joined[0])


def lab_study(files="{subject}.edf", parameters=None, **keys):
    parameters = {"files": files, "events": EVENTS} | (parameters or {})
    dataset = {"name": "Recordings", "parameters": parameters}
    return {"datasets": [dataset], "evaluation": "WithinSession"} | keys


def split_lab(folder, *arguments, **keys):
    (dataset,) = benchmark_of(folder, **lab_study(*arguments, **keys)).datasets.values()
    return dataset
