"""Two runs, paired by person: the settings that differ, and what that did to the scores."""

import textwrap
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from mieeg_bench.core.ledger import Ledger
from mieeg_bench.errors import InputError
from mieeg_bench.report.access import facts_over, with_access_columns
from mieeg_bench.report.cautions import marks_over, remarks_over
from mieeg_bench.report.cohorts import by_person, groups_of_people
from mieeg_bench.report.formats import Grid, Table, p_cell, write_table
from mieeg_bench.report.numbers import naming, score, with_interval
from mieeg_bench.report.runs import from_runs
from mieeg_bench.report.scores import Comparison, Scores
from mieeg_bench.stats.chance import ALPHA, default_metric
from mieeg_bench.stats.subjects import holm, paired_tests, subjects_needed
from mieeg_bench.store import Run, RunFolder

_Pair = tuple[Scores, Scores, str, str]  # A's and B's scores, and a pipeline of each
# Of a study, these decide no score or are in the records of its datasets and pipelines.
_ELSEWHERE = {
    "name",
    "note",
    "root",
    "reference",
    "sweep",
    "datasets",
    "pipelines",
    "training",
    "augment",
}
_OF_DATASET = {"code", "subjects", "classes", "channels", "n_times", "n_trials", "split", "others"}


def compare_runs(
    run_a: str | Path, run_b: str | Path, out: str | Path | None = None, metric: str | None = None
) -> dict[str, pd.DataFrame]:
    """Pair two run folders by person, and return the tables `differences` and `settings`.

    A difference is B minus A. Datasets, evaluations and pipelines are paired by their names, or
    whatever they are called if each run has only one. The tables are written into `out`, if given.
    """
    tables = compared(RunFolder(run_a).read(), RunFolder(run_b).read(), out, metric)
    return {name: table.data for name, table in tables.items()}


def compared(
    run_a: Run, run_b: Run, out: str | Path | None, metric: str | None
) -> dict[str, Table]:
    """Do the work of `compare_runs`, and return the tables with their grids."""
    runs = run_a, run_b
    a, b = (from_runs([run], metric) for run in runs)
    if a.metric != b.metric:  # one has unequal classes
        a, b = (from_runs([run], default_metric([True])) for run in runs)
    pairs = list(_pairs(a, b))
    if not pairs:
        raise InputError(
            f"{run_a.folder.path} and {run_b.folder.path} share no pipeline that both finished "
            "for the same person, dataset and evaluation. To set them side by side, use "
            "`mieeg-bench report`."
        )
    tables = {"settings": _settings_table(pairs), "differences": _differences_table(pairs, a, b)}
    if out is not None:
        with Ledger(Path(out).expanduser(), "comparison").writing() as draft:
            for name, table in tables.items():
                table.grids[0].label = name
                write_table(draft / name, [table])
    return tables


def _pairs(a: Comparison, b: Comparison) -> Iterator[_Pair]:
    def are_partners(one: Scores, other: Scores, fact: str) -> bool:
        is_only = all(len({getattr(s, fact) for s in run.datasets}) == 1 for run in (a, b))
        return is_only or getattr(one, fact) == getattr(other, fact)

    names = list(product(a.pipelines, b.pipelines))
    names = [(one, other) for one, other in names if one == other or len(names) == 1]
    for one, other in product(a.datasets, b.datasets):
        is_match = are_partners(one, other, "code") and are_partners(one, other, "evaluation")
        if is_match and not groups_of_people([one, other]).any():
            pairs = [(one, other, *pair) for pair in names]
            yield from (pair for pair in pairs if len(_paired(*pair)))


def _paired(a: Scores, b: Scores, of_a: str, of_b: str) -> pd.DataFrame:
    """Return the scores of the people whom both have finished."""
    return pd.DataFrame({"mean_a": by_person(a)[of_a], "mean_b": by_person(b)[of_b]}).dropna()


def _change(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"


def _differences_table(pairs: list[_Pair], run_a: Comparison, run_b: Comparison) -> Table:
    metric, found, gains = run_a.metric, [], []
    for a, b, of_a, of_b in pairs:
        values = _paired(a, b, of_a, of_b)
        gains.append((values["mean_b"] - values["mean_a"]).round(12))
        facts = pd.concat([facts_over([a], [of_a]), facts_over([b], [of_b])]).fillna("unknown")
        found.append(
            {
                "dataset": _change(a.code, b.code),
                "evaluation": _change(a.evaluation, b.evaluation),
                "pipeline": _change(of_a, of_b),
                **values.mean(),
                **{fact: _change(*sides) for fact, sides in facts.items()},
                **marks_over([a, b]),
                "flaw_a": a.verdicts["flaw"][of_a],
                "flaw_b": b.verdicts["flaw"][of_b],
            }
        )
    data = pd.DataFrame(found)
    data = data.iloc[:, :5].join(
        [paired_tests(pd.concat(gains, axis=1, ignore_index=True)), data.iloc[:, 5:]]
    )
    families = data.groupby(["dataset", "evaluation"])["p"]
    data.insert(data.columns.get_loc("p_t"), "p_holm", families.transform(holm))
    flaw_of_leader = data["flaw_b"].where(data["difference"] > 0, data["flaw_a"])
    data = data.assign(
        significant=(data["p_holm"] < ALPHA) & (flaw_of_leader == ""), metric=metric.name
    )
    places = data["dataset"] + ", " + data["evaluation"]
    is_varied = places.nunique() > 1
    rows = [
        [
            *([place] if is_varied else []),
            row.pipeline,
            str(row.n_subjects),
            ("° " if row.flaw_a else "") + score(row.mean_a, metric),
            ("° " if row.flaw_b else "") + score(row.mean_b, metric),
            with_interval(row.difference, row.low, row.high, metric, "+"),
            p_cell(row.p_holm, row.significant),
        ]
        for place, row in zip(places, data.itertuples(), strict=True)
    ]
    sentences = [
        *([] if is_varied else [f"{places[0]}."]),
        f"{metric.heading} of the n people whom both runs finished, and B − A with its 95 % "
        "interval. p is from a paired permutation test, with Holm's correction within a dataset "
        "and evaluation. °: not above chance or giving one class.",
    ]
    if (data["n_subjects"] < families.transform("size").map(subjects_needed)).any():
        sentences.append("Some rows have too few people to be significant.")
    for side, (letter, run) in enumerate({"A": run_a, "B": run_b}.items()):
        used = {(pair[side].label, pair[side + 2]) for pair in pairs}  # type: ignore[union-attr]
        sentences += [f"{letter} is {run.runs[0].folder.path.name}.", *remarks_over(run.datasets)]
        sentences += naming(
            (
                f"{n} on {s.label}"
                for s in run.datasets
                for n in s.pipelines
                if (s.label, n) not in used
            ),
            f"Of {letter}, these have no partner: {{}}.",
        )
    labels = ["Dataset", "Pipeline"] if is_varied else ["Pipeline"]
    header = [*labels, "n", "A", "B", "B − A", "p (Holm)"]
    grid = Grid(" ".join(sentences), header, rows, n_labels=len(labels))
    return Table(data, [with_access_columns(grid, data)])


def _settings(scores: Scores, pipeline: str, names: tuple[str, str]) -> dict[str, str]:
    """Return all that decides a pipeline's score, under A's `names` of dataset and pipeline."""
    manifest = scores.runs[0][0].manifest
    record = next(record for record in manifest.pipelines if record.name == pipeline)
    steps: dict[str, Any] = {}
    for position, step in enumerate(record.steps):
        name = f"{step['name']}-{position}" if step["name"] in steps else step["name"]
        steps[name] = step.get("parameters") or {}
    choices = [c for c in manifest.study.datasets if c.name == scores.dataset.name]
    stated = choices[0].model_dump(mode="json") if len(choices) == 1 else {}
    settings: dict[str, Any] = manifest.study.model_dump(mode="json", exclude=_ELSEWHERE) | {
        "datasets": {names[0]: stated | scores.dataset.model_dump(include=_OF_DATASET)},
        "pipelines": {
            names[1]: record.model_dump(exclude={"name", "base", "steps", "code"})
            | {"steps": list(steps), **steps}
        },
        "versions": manifest.versions,
        "revisions": manifest.revisions,
    }
    flat = pd.json_normalize(settings).iloc[0]
    return {key: str(value) for key, value in flat.items() if value is not None}


def _settings_table(pairs: list[_Pair]) -> Table:
    found: dict[tuple[str, str, str], None] = {}
    for a, b, of_a, of_b in pairs:
        one, other = _settings(a, of_a, (a.code, of_a)), _settings(b, of_b, (a.code, of_a))
        changes = [(key, one.get(key, "not set"), other.get(key, "not set")) for key in one | other]
        changes = [change for change in changes if change[1] != change[2]]
        keys_a, keys_b = a.dataset.trial_keys, b.dataset.trial_keys
        is_explained = any(
            key.startswith(("trials.", "datasets.", "online.")) for key, *_ in changes
        )
        if not is_explained and any(keys_b.get(name, key) != key for name, key in keys_a.items()):
            changes.append((f"datasets.{a.code}.signal", "one", "another"))
        found |= dict.fromkeys(changes)
    rows = [[textwrap.shorten(text, 80) for text in change] for change in found]
    caption = "The settings that differ." if found else "No setting differs."
    grid = Grid(caption, ["Setting", "A", "B"], rows, n_labels=3)
    return Table(pd.DataFrame(list(found), columns=["setting", "a", "b"]), [grid])
