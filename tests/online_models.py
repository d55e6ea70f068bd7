"""A small online study, and a recording to stream."""

from mieeg_bench.datasets import Simulated
from tests.studies import SMALL

DATA = SMALL | {"n_subjects": 4, "n_sessions": 1, "n_runs": 2, "n_trials": 4, "sfreq": 128}
ONLINE = {
    "datasets": [{"name": "Simulated", "parameters": DATA}],
    "trials": {"sfreq": 100, "band": [8, 30], "align": "riemannian", "reference": "average"},
    "online": {"window": 2, "step": 0.5, "false_per_minute": 4},
    "training": {"max_epochs": 1},
}
TRAINED = ONLINE | {"datasets": [{"name": "Simulated", "parameters": DATA, "subjects": [1, 2, 3]}]}


def last_run():
    """The second run of the subject who is not trained on, with its EEG alone."""
    return list(Simulated(**DATA)._get_single_subject_data(4)["0"].values())[1].pick("eeg")
