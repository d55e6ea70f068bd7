"""Why a run folder lacks the fits that it lacks."""

from collections import Counter
from collections.abc import Mapping
from functools import cache, partial

from mieeg_bench.core import objects
from mieeg_bench.core.digests import feature_versions
from mieeg_bench.store import Manifest, RunFolder
from mieeg_bench.study.sweep import DISTURBANCES

_SECTIONS = {"search": "search", "calibration": "calibration", "online": "online setting"}
_NO_SETTINGS = {"base", "code", "own_code", "test_access"}  # of a pipeline's record


def account(folder: RunFolder, new: Manifest) -> list[str]:
    """Return a line on what is done, and one for each reason why something is not."""
    fits = dict.fromkeys(entry.key for entry in new.all_entries)
    missing = [key for key in fits if not folder.has_fold(key)]
    lines = [f"{len(fits) - len(missing)} of {len(fits)} fits are done, {len(missing)} to do."]
    old = folder.last_manifest()
    if old is None:
        return lines
    reasons = dict.fromkeys(missing, "points of the sweep")
    earlier = {part.study.evaluation.name: part for part in old.by_evaluation}
    for part in new.by_evaluation:
        for point in part.points:
            if point.setting in DISTURBANCES:
                keys = reasons.keys() & {entry.key for entry in point.manifest.entries}
                reasons |= dict.fromkeys(keys, "stored models predict again, with no training")
        name = part.study.evaluation.name
        # One evaluation in the place of another is a change, which `_reason` spells out.
        before = earlier.get(name) if old.evaluations or new.evaluations else old
        reason_for = cache(partial(_reason, before, part)) if before else None
        for entry in (entry for entry in part.entries if entry.key in reasons):
            if reason_for is None:
                reasons[entry.key] = f"the evaluation {name} is new"
            elif entry.seed in old.study.seeds:
                reasons[entry.key] = reason_for(entry.dataset, entry.pipeline)
            else:
                reasons[entry.key] = "a new seed"
    reasons |= {
        entry.key: "not finished before" for entry in old.all_entries if entry.key in reasons
    }
    return lines + [f"  {n}: {reason}" for reason, n in Counter(reasons.values()).items()]


def _reason(old: Manifest, new: Manifest, code: str, name: str) -> str:
    """Say why the fits of one dataset and pipeline have other keys than before."""
    old_dataset, dataset = ({d.code: d for d in each.datasets}.get(code) for each in (old, new))
    old_pipeline, pipeline = ({p.name: p for p in each.pipelines}.get(name) for each in (old, new))
    if not (old_dataset and dataset):
        return f"the dataset {code} is new"
    if not (old_pipeline and pipeline):
        return f"the pipeline {name} is new"
    if old.refits != new.refits:
        return "--refit asks for them"
    found = []
    if upgrades := _differences(feature_versions(old.versions), feature_versions(new.versions)):
        found.append(f"versions changed ({upgrades})")
    elif old_pipeline.code != pipeline.code:
        found.append(f"the code of {name} changed")
    elif old_pipeline.own_code != pipeline.own_code:
        found.append(f"a file that {name} names changed")
    if old_pipeline.model_dump(exclude=_NO_SETTINGS) != pipeline.model_dump(exclude=_NO_SETTINGS):
        found.append(f"the settings of {name} changed")
    elif old_pipeline.test_access not in (None, pipeline.test_access):
        found.append(f"the test access of {name} changed")
    before, after = old_dataset.trial_keys, dataset.trial_keys
    subjects = [subject for subject, key in after.items() if before.get(subject, key) != key]
    if changed := _differences(dict(old.study.trials), dict(new.study.trials)):
        found.append(f"the trial settings changed ({changed})")
    elif old_pipeline.align and "alignment" not in old.revisions:  # its trials' keys included it
        found.append("each pipeline is now aligned by itself")
    elif subjects:
        found.append(f"the data of subject {', '.join(subjects[:10])} changed")
    if before.keys() != after.keys():
        found.append("the subjects changed")
    if changed := _differences(dict(old.study.evaluation), dict(new.study.evaluation)):
        found.append(f"the evaluation changed ({changed})")
    for section, words in _SECTIONS.items():
        if getattr(old.study, section) != getattr(new.study, section):
            found.append(f"the {words} changed")
    if found:
        return "; ".join(found)
    is_users = pipeline.own_code or objects.__name__ in str(pipeline.steps)
    if is_users and old_dataset == dataset:
        return f"a file that {name} reads changed"
    if old.revisions != new.revisions:
        return "a part of this package was revised"
    return "the folds changed"


def _differences(old: Mapping[str, object], new: Mapping[str, object]) -> str:
    return ", ".join(
        f"{key} {old.get(key)!s:.40} to {value!s:.40}"
        for key, value in new.items()
        if old.get(key) != value
    )
