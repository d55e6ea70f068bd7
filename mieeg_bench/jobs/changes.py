"""Why a run folder lacks the fits that it lacks."""

from collections import Counter
from collections.abc import Mapping

from mieeg_bench.core import objects
from mieeg_bench.core.digests import feature_versions
from mieeg_bench.store import Entry, Manifest, RunFolder

_SECTIONS = {"search": "search", "calibration": "calibration", "online": "online setting"}


def account(folder: RunFolder, new: Manifest) -> list[str]:
    """Return a line on what is done, and one for each reason why something is not."""
    fits = {entry.key: entry for entry in new.all_entries}
    missing = [entry for key, entry in fits.items() if not folder.has_fold(key)]
    lines = [f"{len(fits) - len(missing)} of {len(fits)} fits are done, {len(missing)} to do."]
    if (old := folder.last_manifest()) is None:
        return lines
    old_keys, old_seeds = {e.key for e in old.all_entries}, {e.seed for e in old.entries}
    reasons = {
        pair: _reason(old, new, *pair) for pair in {(e.dataset, e.pipeline) for e in missing}
    }

    own_keys = {entry.key for entry in new.entries}

    def why(entry: Entry) -> str:
        if entry.key in old_keys:
            return "not finished before"
        if entry.key not in own_keys:
            return "points of the sweep"
        return reasons[entry.dataset, entry.pipeline] if entry.seed in old_seeds else "a new seed"

    return lines + [f"  {n}: {reason}" for reason, n in Counter(map(why, missing)).items()]


def _reason(old: Manifest, new: Manifest, code: str, name: str) -> str:
    datasets = [{dataset.code: dataset for dataset in m.datasets} for m in (old, new)]
    pipelines = [{pipeline.name: pipeline for pipeline in m.pipelines} for m in (old, new)]
    if code not in datasets[0]:
        return f"the dataset {code} is new"
    if name not in pipelines[0]:
        return f"the pipeline {name} is new"
    if old.refits != new.refits:
        return "--refit asks for them"
    found = []
    if upgrades := _differences(feature_versions(old.versions), feature_versions(new.versions)):
        found.append(f"versions changed ({upgrades})")
    elif pipelines[0][name].code != pipelines[1][name].code:
        found.append(f"the code of {name} changed")
    elif pipelines[0][name].own_code != pipelines[1][name].own_code:
        found.append(f"a file that {name} names changed")
    settings = [p[name].model_dump(exclude={"base", "code", "own_code"}) for p in pipelines]
    if settings[0] != settings[1]:
        found.append(f"the settings of {name} changed")
    before, after = (d[code].trial_keys for d in datasets)
    if changed := _differences(dict(old.study.trials), dict(new.study.trials)):
        found.append(f"the trial settings changed ({changed})")
    elif others := [
        subject for subject in after if before.get(subject, after[subject]) != after[subject]
    ]:
        found.append(f"the data of subject {', '.join(others[:10])} changed")
    if before.keys() != after.keys():
        found.append("the subjects changed")
    if changed := _differences(dict(old.study.evaluation), dict(new.study.evaluation)):
        found.append(f"the evaluation changed ({changed})")
    for section, words in _SECTIONS.items():
        if getattr(old.study, section) != getattr(new.study, section):
            found.append(f"the {words} changed")
    is_users = pipelines[1][name].own_code or objects.__name__ in str(pipelines[1][name].steps)
    if not found and is_users and datasets[0][code] == datasets[1][code]:
        found.append(f"a file that {name} reads changed")
    if not found and old.revisions != new.revisions:
        found.append("a part of this package was revised")
    return "; ".join(found) or "the folds changed"


def _differences(old: Mapping[str, object], new: Mapping[str, object]) -> str:
    return ", ".join(
        f"{key} {old.get(key)!s:.40} to {value!s:.40}"
        for key, value in new.items()
        if old.get(key) != value
    )
