"""Imitations of MOABB's imagery datasets: noise, with one class on EEG and one beside it.

Where it is cheap, only the reading of files is replaced, and MOABB's own loader runs. The others
are built from their class's events, interval and list of sensors. Nothing comes from the catalogue.
"""

import inspect
import re
import sys
import zipfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import mne
import numpy as np
from moabb.datasets.bnci import base as bnci
from moabb.datasets.utils import dataset_dict
from scipy.io import savemat

_MOABBS = {name for name, kind in dataset_dict.items() if kind.__module__.startswith("moabb.")}
IMAGERY = sorted(n for n in _MOABBS - {"FakeDataset"} if dataset_dict[n]().paradigm == "imagery")
SFREQ, GAIN = 128, 10
NOT_EEG = re.compile(r"EOG|EMG|ECG|[HV]EO|^v?[xy]$|validity|target", re.IGNORECASE)
NEURACLE = [*import_module("moabb.datasets.yang2025")._CH_NAMES_EEG, "ECG", "HEOR", "HEOL", "VEOU"]
BIOSEMI = [f"{letter}{number}" for letter in "ABCD" for number in range(1, 33)]
# From the dataset's paper, since MOABB's class has them wrong.
SCHERER = {"word_association": 1, "subtraction": 2, "navigation": 3, "right_hand": 4, "feet": 5}


def numbered(prefix, count):
    return [f"{prefix}{number}" for number in range(1, count + 1)]


class Imitation:
    """In its true window, `on_eeg` is loud on the first electrode, and `beside` off the scalp."""

    def __init__(self, name, patch, folder):
        self.name, self.patch, self.folder = name, patch, Path(folder)
        self.kind = dataset_dict[name]
        self.module = sys.modules[self.kind.__module__]
        self.events, self.window = self.kind().event_id, self.kind().interval
        if name == "BNCI2015_004":
            self.events, self.window = SCHERER, [3, 10]
        self.beside, self.on_eeg = next(iter(self.events)), [*self.events][-1]
        self.n_each = 4 if len(self.events) < 4 else 2
        self.rng = np.random.default_rng(0)
        patch.setenv("MOABB_DOWNLOAD_PROVIDER", "upstream")  # or MOABB would ask its mirror
        patch.setattr(self.kind, "data_path", lambda *_, **__: str(folder))
        _LOADERS.get(name, _from_metadata)(self)

    def epochs(self, names, labels, sfreq=SFREQ, before=3.0, after=None):
        """Return microvolts (trials, channels, times), from `before` the marker to `after` it."""
        after = self.window[1] + 1 if after is None else after
        times = np.arange(-round(before * sfreq), round(after * sfreq)) / sfreq
        values = 5 * self.rng.standard_normal((len(labels), len(names), len(times)))
        task = (self.window[0] <= times) & (times < self.window[1])
        is_other = np.array([bool(NOT_EEG.search(name)) for name in names])
        labels = np.array(labels)
        values[np.ix_(labels == self.on_eeg, [is_other.argmin()], task)] *= GAIN
        values[np.ix_(labels == self.beside, is_other, task)] *= GAIN
        return values

    def run(self, names, sfreq=SFREQ, classes=None):
        """Return microvolts (channels, times), each marker's sample, and its class."""
        labels = self.rng.permutation([*(classes or self.events)] * self.n_each).tolist()
        epochs = self.epochs(names, labels, sfreq)
        return np.hstack(epochs), 3 * sfreq + np.arange(len(labels)) * epochs.shape[2], labels

    def raw(self, names, texts=None, scale=1e-6, trigger=None):
        """Return what MNE's readers would: all typed as EEG, with the markers in `texts`."""
        texts = texts or {name: name for name in self.events}
        values, samples, labels = self.run(names, classes=texts)
        markers = [texts[label] for label in labels]
        if trigger is None:
            raw = mne.io.RawArray(values * scale, mne.create_info(names, SFREQ, "eeg"))
            return raw.set_annotations(mne.Annotations(samples / SFREQ, 0, markers))
        line = np.zeros(values.shape[1])
        for step, codes in enumerate(np.array(markers).reshape(len(markers), -1).T[::-1]):
            line[samples - 10 * step] = codes
        info = mne.create_info([*names, trigger], SFREQ, ["eeg"] * len(names) + ["stim"])
        return mne.io.RawArray(np.vstack([values * scale, line]), info)

    def codes(self, labels):
        return np.array([self.events[label] for label in labels])

    def reads(self, owner, function, content):
        self.patch.setattr(owner, function, lambda path=None, *_, **__: content(path))

    def lies_in(self, paths):
        self.patch.setattr(self.kind, "data_path", lambda *_, **__: paths)

    def touch(self, *names):
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).touch()


def _sensors(imitation):
    names = imitation.kind.METADATA.acquisition.sensors or ()
    return sorted(names, key=lambda name: bool(NOT_EEG.search(name)))  # files have the EEG first


def _from_metadata(imitation):
    module = imitation.module
    unlisted = {
        "Chang2025": lambda: NEURACLE,
        "Forenzo2023": lambda: dataset_dict["Yi2025"].METADATA.acquisition.sensors,
        "Gao2026": lambda: module._CH_NAMES,
        "Kaneshiro2015": lambda: numbered("E", 124),
        "Rozado2015": lambda: imitation.kind._ch_names,
        "Tavakolan2017": lambda: numbered("E", 32),
        "Wu2020": lambda: [*numbered("", 122), *module._EAR_CH_NAMES],
        "Zhang2017": lambda: module._EGI32_NONFACIAL_ORDER,
    }
    names = [*dict.fromkeys([*(_sensors(imitation) or unlisted[imitation.name]()), "HEOL"])]
    imitation.patch.setattr(
        imitation.kind, "_get_single_subject_data", lambda *_: {"1": {"0": imitation.raw(names)}}
    )


def _bnci(imitation):
    def matlab(_):
        values, samples, labels = imitation.run(_sensors(imitation))
        fields = {"X": values.T, "trial": samples + 1, "y": imitation.codes(labels)}
        run = SimpleNamespace(**fields, fs=SFREQ, classes=[*imitation.events])
        return {"data": np.array([run], object)}

    imitation.reads(imitation.module, "data_path", lambda _: ["file.mat"])
    imitation.reads(bnci, "loadmat", matlab)
    imitation.reads(bnci, "_enrich_run_with_metadata", lambda _: None)  # age and sex


def _berlin(imitation):
    source = inspect.getsource(imitation.module._load_data_iva_2003)
    names = re.findall(r"'(\w+)'", source[source.index("ch_names") : source.index("ch_type")])

    def archive(_):
        values, samples, labels = imitation.run(names)
        classes = np.array(["right", "foot"], object)
        markers = {"pos": samples, "y": imitation.codes(labels) + 1.0, "className": classes}
        with zipfile.ZipFile(path := imitation.folder / "IVa.zip", "w") as zipped:
            savemat(
                file := path.with_suffix(".mat"),
                {"cnt": values.T, "mrk": markers, "nfo": {"fs": SFREQ}},
            )
            zipped.write(file, file.name)
        return [path]

    imitation.reads(imitation.module, "data_path", archive)


def _cho(imitation):
    def matlab(_):
        names = [*numbered("E", 64), *numbered("EMG", 4)]
        left, right = (
            np.hstack(imitation.epochs(names, [name] * 20, before=2, after=5))
            for name in ("left_hand", "right_hand")
        )
        cues = np.arange(left.shape[1]) % (7 * SFREQ) == 2 * SFREQ
        fields = {"imagery_left": left, "imagery_right": right, "imagery_event": cues}
        return {"eeg": SimpleNamespace(**fields, srate=SFREQ)}

    imitation.reads(imitation.module, "loadmat", matlab)


def _wairagkar(imitation):
    def matlab(_):
        names = _sensors(imitation)
        cells = [imitation.epochs(names, [name] * 8, 1024, 3, 3) for name in imitation.events]
        return dict.fromkeys(numbered("Participant", 14), np.transpose(cells, (2, 0, 1, 3)))

    imitation.reads(imitation.module, "loadmat", matlab)


def _nguyen(imitation):
    def matlab(_):
        imitation.window = [0, 5]  # which the loader cuts into three
        names = numbered("E", 64)
        for index in imitation.module._EOG_INDICES:
            names[index] = "EOG"
        cells = [imitation.epochs(names, [name] * 4, 256, 0, 5) for name in imitation.events]
        content = np.empty((len(cells), 4), object)
        for place in np.ndindex(content.shape):
            content[place] = cells[place[0]][place[1]]
        return {"eeg_data_wrt_task_rep_no_eog_256Hz_last_beep": content}

    imitation.reads(imitation.module, "loadmat", matlab)


def _weibo(imitation):
    def matlab(_):
        names = [*numbered("E", 62), "VEO", "HEO"]
        labels = imitation.rng.permutation([*imitation.events] * 2)
        epochs = imitation.epochs(names, labels, 200, 0, 8)
        return {"data": epochs.transpose(1, 2, 0), "label": imitation.codes(labels)}

    imitation.reads(imitation.module, "loadmat", matlab)


def _stieger(imitation):
    def matlab(_):
        names, labels = _sensors(imitation), imitation.rng.permutation([*imitation.events] * 2)
        epochs = imitation.epochs(names, labels, before=2)
        trials = [
            SimpleNamespace(artifact=0, triallength=3.0, targetnumber=code)
            for code in imitation.codes(labels)
        ]
        times = [np.arange(epochs.shape[2]) - 2 * SFREQ] * len(labels)
        channels = SimpleNamespace(label=np.array(names), noisechan=None)
        fields = {"data": epochs, "time": times, "TrialData": trials, "chaninfo": channels}
        return {"BCI": SimpleNamespace(**fields, SRATE=SFREQ)}

    imitation.lies_in(["S1_Session_1.mat"])
    imitation.reads(imitation.module, "loadmat", matlab)


def _kaya(imitation):
    def matlab(_):
        values, samples, labels = imitation.run(numbered("E", 22))
        line = np.zeros(values.shape[1])
        line[samples] = imitation.codes(labels)
        fields = {"data": values.T, "marker": line, "sampFreq": SFREQ}
        return {"o": {key: SimpleNamespace(item=lambda x=x: x) for key, x in fields.items()}}

    files = imitation.module._SUBJECT_FILES
    imitation.patch.setattr(imitation.kind, "data_path", lambda _, subject: files[subject])
    imitation.reads(imitation.module, "loadmat", matlab)


def _shin(imitation):
    names, markers = _sensors(imitation), []

    def matlab(path):
        if path == "mrk":
            return {"mrk": markers[-1:] * 6}
        values, samples, labels = imitation.run(names, 200)
        event = SimpleNamespace(desc=16 * (2 - imitation.codes(labels) % 2))
        markers.append(SimpleNamespace(time=5 * samples + 1, event=event))
        return {"cnt": [SimpleNamespace(x=values.T, clab=names)] * 6}

    imitation.lies_in(["cnt", "mrk"])
    imitation.reads(imitation.module, "loadmat", matlab)
    # The three sessions would be copies, so the loader is given one.
    loader = imitation.kind._get_single_subject_data
    imitation.patch.setattr(
        imitation.kind, "_get_single_subject_data", lambda *given: dict([loader(*given).popitem()])
    )


def _liu(imitation):
    imitation.touch(*(f"sub-0{subject}/ses-pre/eeg/run.vhdr" for subject in (1, 2, 3)))
    texts = {"gait_imagery": "Stimulus/S  3", "rest": "Stimulus/S  9"}
    imitation.reads(mne.io, "read_raw_brainvision", lambda _: imitation.raw(NEURACLE, texts))


def _jeong(imitation):
    names = [*imitation.module._CH_NAMES_EEG, "hEOG_L", "vEOG_U", "EMG_1", "EMG_ref"]
    tasks = {
        "reaching": imitation.module._REACHING_MI_EVENTS,
        "multigrasp": imitation.module._GRASP_MI_EVENTS,
        "twist": imitation.module._TWIST_MI_EVENTS,
    }

    def brainvision(path):
        codes = tasks[Path(path).name.split("_")[2]]
        return imitation.raw(names, {name: f"Stimulus/S{code:3}" for name, code in codes.items()})

    imitation.touch(*(f"session1_sub{n}_{task}_MI.vhdr" for task in tasks for n in (1, 2)))
    imitation.reads(mne.io, "read_raw_brainvision", brainvision)


def _ofner(imitation):
    def gdf(_):
        texts = {name: str(code) for name, code in imitation.events.items()}
        raw = imitation.raw([*(f"eeg-{number}" for number in range(61)), "eog-l"], texts, scale=1)
        return raw.set_channel_types({"eog-l": "eog"})

    imitation.lies_in(["run.gdf"])
    imitation.reads(imitation.module, "read_raw_gdf", gdf)


def _munich(imitation):
    texts = {"left_hand": "10", "right_hand": "20"}
    imitation.reads(mne.io, "read_raw_eeglab", lambda _: imitation.raw(numbered("", 128), texts))


def _nieto(imitation):
    codes = {name: divmod(code, 100) for name, code in imitation.events.items()}
    names = [*BIOSEMI, "EXG1"]
    imitation.reads(mne.io, "read_raw_bdf", lambda _: imitation.raw(names, codes, trigger="Status"))


def _guttmann(imitation):
    names = [*_sensors(imitation), "HEO"]
    imitation.reads(imitation.module, "_data_path_for_paradigm", lambda _: imitation.folder)
    imitation.reads(imitation.module, "_find_bdf", lambda _: "run.bdf")
    imitation.patch.setattr(imitation.module, "_SESSIONS_PER_SUBJECT", {})
    imitation.reads(
        mne.io, "read_raw_bdf", lambda _: imitation.raw(names, imitation.events, trigger="Trig")
    )


def _yang(imitation):
    read = []

    def bdf(_):
        read.append(imitation.raw(NEURACLE, {"left_hand": "1", "right_hand": "2"}, scale=1e3))
        return read[-1]

    imitation.touch(*(f"sourcedata/2C dataset/sub-00{n}/ses-01/eeg/data.bdf" for n in (1, 2)))
    imitation.reads(mne.io, "read_raw_bdf", bdf)
    imitation.reads(mne, "read_annotations", lambda _: read.pop().annotations)


def _zhou(imitation):
    gdf = {name: code for code, name in imitation.module._GDF_EVENT_MAP.items()}
    for subject in (1, 13, 14):
        values, samples, labels = imitation.run(numbered("E", 45))
        markers = np.column_stack([samples, [gdf[label] for label in labels]])
        imitation.touch(name := f"S{subject:02}/1/run.npz")
        np.savez(imitation.folder / name, signal=values.T, MarkOnSignal=markers, SampleRate=[SFREQ])


_LOADERS = {
    **dict.fromkeys(["BNCI2014_001", "BNCI2014_004", "BNCI2015_004"], _bnci),
    **dict.fromkeys(["GuttmannFlury2025_ME", "GuttmannFlury2025_MI"], _guttmann),
    **dict.fromkeys([f"Nguyen2017_{task}" for task in ("L", "S", "SL", "V")], _nguyen),
    **dict.fromkeys(["Shin2017A", "Shin2017B"], _shin),
    "BNCI2003_004": _berlin,
    "Cho2017": _cho,
    "GrosseWentrup2009": _munich,
    "Jeong2020": _jeong,
    "Kaya2018": _kaya,
    "Liu2025": _liu,
    "Nieto2022": _nieto,
    "Ofner2017": _ofner,
    "Stieger2021": _stieger,
    "Wairagkar2018": _wairagkar,
    "Weibo2014": _weibo,
    "Yang2025": _yang,
    "Zhou2020": _zhou,
}
