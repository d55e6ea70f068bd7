"""What the tables, the findings and the methods say of pipelines that use the test trials."""

from dataclasses import replace

from mieeg_bench.report.formats import Grid, Table
from mieeg_bench.report.numbers import listed
from mieeg_bench.report.scores import Comparison, Scores

_MARK = "‡"
_COLUMNS = {"pipeline": "test_access", "pipeline_a": "test_access_a", "pipeline_b": "test_access_b"}


def with_access(table: Table, scores: Scores) -> Table:
    """Add each pipeline's `test_access` to the data, and mark those that adapt in the grids."""
    columns = {
        column: table.data[names].map(scores.test_access)
        for names, column in _COLUMNS.items()
        if scores.test_access and names in table.data and column not in table.data
    }
    grids = [_marked(grid, scores.adapted) for grid in table.grids]
    return Table(table.data.assign(**columns), grids)


def _marked(grid: Grid, adapted: list[str]) -> Grid:
    def marked(cells: list[str]) -> list[str]:
        return [cell + _MARK if cell in adapted else cell for cell in cells]

    n = grid.n_labels
    header = grid.header[:n] + marked(grid.header[n:])
    rows = [marked(row[:n]) + row[n:] for row in grid.rows]
    if (header, rows) == (grid.header, grid.rows):
        return grid
    caption = f"{grid.caption} {_MARK} predicts a trial from other test trials too, without labels."
    return replace(grid, caption=caption, header=header, rows=rows)


def access_findings(scores: Scores) -> list[str]:
    if not scores.adapted:
        return []
    return [
        f"{listed(scores.adapted)} adapted to the test trials, without their labels: the "
        "prediction for a trial changed with the other trials that were tested. That is an "
        "advantage over pipelines that see one trial at a time."
    ]


def fairness_method(comparison: Comparison, is_flattered: bool) -> list[str]:
    """Say what the test data were used for. `is_flattered` if a choice was once made on them."""
    found = [pair for scores in comparison.datasets for pair in scores.probed.items()]
    is_aligned = any(scores.align for scores in comparison.datasets)
    if not is_flattered and not is_aligned and all(access == "none" for _, access in found):
        return ["All pipelines had the same trials and folds, and test data chose nothing."]
    sentences = [
        "All pipelines had the same trials and folds, and no fold was fitted or tuned on the "
        "labels of its test trials."
    ]
    if unknown := list(dict.fromkeys(name for name, access in found if access is None)):
        sentences.append(f"It is not known whether {listed(unknown)} adapted to the test trials.")
    if is_flattered:
        sentences.append(
            "Some choices, however, were made beforehand on people who are tested here."
        )
    return sentences
