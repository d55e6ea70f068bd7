"""Keeping the reference studies' results here, with one page that shows them."""

import shutil
from pathlib import Path

from mieeg_bench.core.files import write_csv
from mieeg_bench.report.formats import as_markdown
from mieeg_bench.report.runs import from_runs
from mieeg_bench.store import RunFolder
from reports.across_studies import BCI_2B, PHYSIONET, accuracies, gains

_RESULTS = ("results.csv", "controls.csv", "sweeps.csv", "online.csv")
# The tables that the manual links to, and the page's pictures with their titles.
_TABLES = {"aligned": "calibration", "2b-from-physionet": "calibration", "2b-sessions": "ablations"}
_PICTURES = {
    "subjects": ("aligned", "Each subject's accuracy, at 8–32 Hz and aligned"),
    "calibration": ("aligned", "Accuracy against a new subject's own trials"),
    "sweep": ("sweep", "Accuracy against the channels, the window and the training subjects"),
    "online": ("online", "Accuracy since the cue, and hits against false commands"),
}
_OPENING = """# The reference report

Every score here is measured on real recordings, with [these libraries](versions.yml).
[Results](../docs/results.md) explains them and credits the data. `make reference` writes each
study's whole report to `runs/reference/`, with every table and figure.
"""


def publish(studies: list[Path], runs: Path, out: Path) -> None:
    """Copy what is kept of the studies' run folders in `runs`, and write the page."""
    scores, index = {}, ["| Study | About | Results |", "|---|---|---|"]
    for path in studies:
        name = path.stem
        scores[name] = from_runs([RunFolder(runs / name).read()]).datasets[0]
        links = ", ".join(f"[{file}]({name}/{file})" for file in _keep_results(runs / name, out))
        title = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        index.append(f"| [{name}](studies/{path.name}) | {title} | {links} |")
    shutil.copy(runs / studies[0].stem / "versions.yml", out)

    page = [_OPENING]
    tables = {
        "headline": ("PhysioNet", accuracies(scores, PHYSIONET)),
        "gains": ("What alignment gains", gains(scores)),
        "2b": ("BCI Competition IV 2b", accuracies(scores, BCI_2B)),
    }
    for name, (title, table) in tables.items():
        write_csv(out / "tables" / f"{name}.csv", table.data)
        text = as_markdown(table.grids[0]).strip()
        page.append(f"## {title}\n\n{text}\n\n[As CSV](tables/{name}.csv)\n")
    for name, (study, title) in _PICTURES.items():
        shutil.copy(runs / study / "report" / "figures" / f"{name}.png", out / "pictures")
        page.append(f"## {title}\n\n![{title}](pictures/{name}.png)\n")
    page.append("## Studies\n\n" + "\n".join(index) + "\n")
    (out / "README.md").write_text("\n".join(page), encoding="utf-8")


def _keep_results(run: Path, out: Path) -> list[str]:
    files = [run / name for name in _RESULTS if (run / name).exists()]
    if run.name in _TABLES:
        files.append(run / "report" / "tables" / f"{_TABLES[run.name]}.csv")
    (out / run.name).mkdir(exist_ok=True)
    for file in files:
        shutil.copy(file, out / run.name)
    return [file.name for file in files]
