"""From a study's `sweep` to its points: the same study with one setting changed."""

import json
from dataclasses import dataclass
from typing import Any

from mieeg_bench.core.schema import check_distinct, checked, number, spelled_as, validate, whole
from mieeg_bench.errors import InputError, blaming, did_you_mean
from mieeg_bench.preprocessing.settings import TrialSettings
from mieeg_bench.study.schema import Study

AMOUNTS = ("training_subjects", "training_trials")
ALL, AS_IN_STUDY = "all", "as in the study"
TRAINS_AGAIN = "trains again for each person, on trials that its stored models do not keep."
_DRAWS, _MOST_DRAWS, _MOST_VALUES = 3, 1000, 100
# These change only the test trials, and have the value 0 in the study itself.
DISTURBANCES = {
    "test.lost_channels": whole(0),
    "test.interpolated_channels": whole(0),
    "test.noise": number(0, 100),
    "test.cap_shift": number(0, 5),
}
_SETTINGS = [*AMOUNTS, *DISTURBANCES]
_SETTINGS += [f"trials.{key}" for key in TrialSettings.model_fields if key != "classes"]


@dataclass(frozen=True)
class Change:
    """One point of a sweep: a `setting` such as "trials.band", and the value that it gets."""

    setting: str
    name: str  # of the value, in tables
    value: Any
    draw: int = 0

    @property
    def section(self) -> str:
        """The setting's first part, such as "trials"."""
        return self.setting.partition(".")[0]

    @property
    def key(self) -> str:
        """The setting's second part, such as "band"."""
        return self.setting.partition(".")[2]

    def of_trials(self, study: Study) -> Study:
        """Return the study with this change to its `trials`, checked."""
        trials = validate(study.trials.model_dump() | {self.key: self.value}, TrialSettings)
        changed = study.model_copy(update={"trials": trials})
        changed.check()
        return changed


def sweep_changes(study: Study) -> list[Change]:
    """Return each value of each swept setting. A random choice comes once for each draw."""
    sweep, changes = {str(key): values for key, values in study.sweep.items()}, []
    n_draws = checked("sweep: draws", sweep.pop("draws", _DRAWS), *whole(1, _MOST_DRAWS))
    for key, values in sweep.items():
        with blaming(f"sweep: {key}"):
            setting = _setting(key)
            if setting == "training_trials" and study.online:
                raise InputError("`online` trains on windows. Sweep `training_subjects` instead.")
            for name, value in _named_values(setting, values):
                if setting in DISTURBANCES:
                    amount = checked("each value", value, *DISTURBANCES[setting])
                    # Noise is drawn anew for every trial, so its mean over trials needs no repeats.
                    draws = range(n_draws if amount and setting != "test.noise" else 1)
                    changes += [Change(setting, name, amount, draw) for draw in draws]
                elif setting not in AMOUNTS:
                    changes.append(Change(setting, name, value))
                elif value not in (None, ALL):
                    checked("each value", value, *whole(1))
                    changes += [Change(setting, name, value, draw) for draw in range(n_draws)]
    return changes


def _setting(key: str) -> str:
    setting = spelled_as(key, _SETTINGS)
    if setting in _SETTINGS or setting.startswith(("model.", "training.")):
        return setting
    if setting.startswith("online."):
        raise InputError("it changes the windows that are tested. Run a study for each.")
    options = [*_SETTINGS, "model.<argument>", "training.<setting>"]
    raise InputError(f"it cannot be swept. {did_you_mean(setting, options)}")


def _named_values(setting: str, values: Any) -> list[tuple[str, Any]]:
    if not isinstance(values, list | tuple | dict) or not 0 < len(values) <= _MOST_VALUES:
        raise InputError(f"give 1 to {_MOST_VALUES} values, as [1, 2] or as {{short: 1, long: 2}}.")
    if isinstance(values, dict):
        named = [(str(name), value) for name, value in values.items()]
    else:
        named = [(name_of(setting, value), value) for value in values]
    check_distinct(name for name, _ in named)
    return named


def name_of(setting: str, value: Any) -> str:
    """Return what tables call a setting's value."""
    if value is None:
        return ALL if setting in ("trials.channels", *AMOUNTS) else "none"
    if isinstance(value, list | tuple):
        if setting == "trials.band" and len(value) == 2:
            low, high = name_of("", value[0] or 0), name_of("", value[1])
            return f"over {low}" if value[1] is None else f"{low}–{high}"
        return " ".join(name_of("", item) for item in value)
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)
