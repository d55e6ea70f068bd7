"""What each pipeline saw of the tested person, and its alignment, in tables and in sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import pandas as pd

from mieeg_bench.core.access import SEEN
from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import grouped, listed, naming
from mieeg_bench.report.scores import Scores

HEADINGS = {"align": "Alignment", "test_access": "Test access"}
_UNKNOWN = "unknown"


def with_access(table: Table, scores: Scores) -> Table:
    """Show each pipeline's `align` and `test_access` in a table, unless it does so itself.

    The data get them as columns, which for pairs end in `_a` and `_b`.
    """
    facts, data = facts_over([scores], scores.pipelines), table.data.copy()
    for fact, side in product(facts, ("", "_a", "_b")):
        if f"pipeline{side}" in data and fact + side not in data:
            data[fact + side] = data[f"pipeline{side}"].map(facts[fact].replace(_UNKNOWN, None))
    if "align" not in data and not scores.differ_in_alignment:
        data["align"] = scores.align or "none"
    grids = [grid if grid.shows_access else _showing(grid, facts) for grid in table.grids]
    return replace(table, data=data, grids=grids)


def facts_over(datasets: Sequence[Scores], names: Iterable[str]) -> pd.DataFrame:
    """Return each pipeline's `align` and, if any is known, its `test_access` over the datasets.

    Where they differ, each value stands once, as in "none / unknown".
    """

    def values(name: str, facts: Iterable[Mapping[str, str | None]], default: str) -> str:
        return " / ".join(dict.fromkeys(each[name] or default for each in facts if name in each))

    table = pd.DataFrame(index=list(names))
    table["align"] = [values(n, (s.alignments for s in datasets), "none") for n in table.index]
    accesses = [scores.test_access for scores in datasets]
    if any(any(each.values()) for each in accesses):
        table["test_access"] = [values(name, accesses, _UNKNOWN) for name in table.index]
    return table


def with_access_columns(grid: Grid, facts: pd.DataFrame) -> Grid:
    """Give a grid a column for each of `align` and `test_access` that differs between its rows.

    `facts` has a row for each of the grid's. An access that all rows share goes into the caption.
    """
    facts = facts.filter(HEADINGS).astype(object).fillna(_UNKNOWN)
    differing, n = facts.loc[:, facts.nunique() > 1], grid.n_labels
    caption = grid.caption
    if "test_access" in facts and "test_access" not in differing and len(facts):
        caption += f" Test access: {facts['test_access'].iloc[0]}."
    added = differing.to_numpy().tolist()
    return replace(
        grid,
        caption=caption,
        header=[*grid.header[:n], *map(HEADINGS.__getitem__, differing), *grid.header[n:]],
        rows=[[*row[:n], *cells, *row[n:]] for row, cells in zip(grid.rows, added, strict=True)],
        n_labels=n + differing.shape[1],
        shows_access=True,
    )


def _showing(grid: Grid, facts: pd.DataFrame) -> Grid:
    """Use columns where each row is of one pipeline, and otherwise the caption."""
    if "Pipeline" in grid.header[: grid.n_labels]:
        by_row = facts.reindex([row[grid.header.index("Pipeline")] for row in grid.rows])
        is_varied = by_row.nunique() > 1  # a row that is no pipeline's, as the timer's, has no say
        grid = with_access_columns(grid, by_row.fillna("–").loc[:, is_varied])
    shown = {*grid.header, *(cell for row in grid.rows for cell in row[: grid.n_labels])}
    notes = []
    for fact, values in facts.items():
        groups = grouped((value, name) for name, value in values.items() if name in shown)
        if not groups or HEADINGS[fact] in grid.header[: grid.n_labels]:
            continue
        if values.nunique() > 1:
            parts = (f"{value} for {listed(names)}" for value, names in groups.items())
            notes.append(f"{HEADINGS[fact]}: {'; '.join(parts)}.")
        elif fact == "test_access":  # a shared alignment is in the dataset's title
            notes.append(f"Test access: {min(groups)}.")
    return replace(grid, caption=" ".join([grid.caption, *notes]))


def access_method(scores: Scores) -> Iterator[str]:
    """Say what each pipeline saw of the tested person, beside the trial that it predicted."""
    for access, names in scores.by_access.items():
        if access is None:
            if scores.runs:
                yield from naming(names, "It is not known whether {} adapted to the test trials.")
        else:
            who = listed(names) if scores.differ_in_access else "Each pipeline"
            yield f"{who} could see {SEEN[access]} (test access: {access})."
