"""The commands for studies and their runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mieeg_bench.cli.options import DataDir, Device, Jobs, Out, StudyName, Trust, app, console
from mieeg_bench.core.shell import command_line
from mieeg_bench.core.shipped import shipped
from mieeg_bench.errors import InputError

if TYPE_CHECKING:
    from mieeg_bench.store import Run, RunFolder


@app.command()
def demo(out: Out = Path("runs/demo"), jobs: Jobs = None, device: Device = "auto") -> None:
    """Compare the three networks with the baselines on simulated EEG, in a few minutes."""
    run(str(shipped("studies")["demo"]), out, None, jobs, device)


@app.command()
def run(
    study: StudyName,
    out: Annotated[
        Path | None, typer.Option(help="The run folder; by default runs/<the study's file name>.")
    ] = None,
    data_dir: DataDir = None,
    jobs: Jobs = None,
    device: Device = "auto",
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask address or scheduler file, or a SLURM settings file.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the study and show what it would do.")
    ] = False,
    refit: Annotated[
        bool, typer.Option("--refit", help="Do all fits again, though nothing seems changed.")
    ] = False,
    moved: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="The new place of the study's recordings or weights."),
    ] = None,
) -> None:
    """Run a study, log it to MLflow and write its report."""
    from mieeg_bench.study import load_study

    _, path = load_study(study)  # a typing mistake should not wait for torch
    out = out or Path("runs", path.stem)
    places = dict(text.partition("=")[::2] for text in moved or ())
    from mieeg_bench.run import preview_study, run_study

    if dry_run:
        print(preview_study(study, out, data_dir, refit, places))
        return
    run_study(study, out, data_dir, jobs, device, scheduler=scheduler, refit=refit, moved=places)
    _show_scores(out)


def _show_scores(folder: Path) -> None:
    from mieeg_bench.core.ledger import Ledger
    from mieeg_bench.report.runs import from_runs
    from mieeg_bench.report.terminal import score_table
    from mieeg_bench.store import RunFolder

    comparison = from_runs([RunFolder(folder).read()])
    for scores in comparison.datasets:
        console.print(score_table(scores))
    for sentence in comparison.skips:
        print(sentence)
    print(f"Report: {Ledger(folder / 'report', 'report').latest('index.html')}")
    print(f"MLflow: {command_line('mieeg-bench', 'ui', folder)}")


@app.command()
def inspect(
    source: Annotated[str, typer.Argument(help="A study, a folder of recordings, or one of them.")],
    out: Annotated[Path, typer.Option(help="The folder for the page.")] = Path("inspection"),
    data_dir: DataDir = None,
) -> None:
    """Show what recordings hold and what is wrong with them, before anything is trained."""
    from mieeg_bench.core.ledger import Ledger
    from mieeg_bench.inspection import inspect_data

    print(f"Page: {inspect_data(source, out, data_dir)}")
    ledger = Ledger(out.expanduser(), "inspection")
    if "study.yml" in ledger.written:
        print(f"Draft study: {ledger.latest('study.yml')}")


@app.command()
def report(
    sources: Annotated[list[Path], typer.Argument(help="Run folders and CSV files of results.")],
    out: Annotated[
        Path | None, typer.Option(help="By default `report` in a single run folder, or else here.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(help="The metric to test; for MOABB's CSV, what its score is.")
    ] = None,
    reference: Annotated[str | None, typer.Option(help="The pipeline to test against.")] = None,
    study: Annotated[
        int | None,
        typer.Option(min=0, help="One of the studies that ran in the folder. 0 lists them."),
    ] = None,
) -> None:
    """Write tables, figures and a page from stored runs and MOABB's results."""
    from mieeg_bench.core.ledger import Ledger
    from mieeg_bench.report import write_report
    from mieeg_bench.store import RunFolder

    if study is not None:
        if len(sources) > 1:
            raise InputError("--study chooses among the studies of one run folder. Name only one.")
        folder = RunFolder.existing(sources[0])
        if study == 0:
            print("\n".join(folder.studies.listing(folder.has_fold)))
            return
        run, out = folder.read(study), out or folder.path / f"study-{study}"
        with Ledger(out, "study").writing() as draft:
            run.write_files(draft)
        page = write_report(run, out / "report", metric, reference)
    elif len(sources) > 1 or out is not None or sources[0].is_file():
        opened = [path if path.is_file() else _read(RunFolder(path)) for path in sources]
        page = write_report(opened, out or Path("report"), metric, reference)
    else:
        folder = RunFolder.existing(sources[0])
        with folder.locked():
            run = _read(folder)
            run.export()
            page = write_report(run, None, metric, reference)
    print(f"Report: {page}")


@app.command()
def compare(
    run_a: Annotated[Path, typer.Argument(help="A run folder.")],
    run_b: Annotated[Path, typer.Argument(help="Another, of the same people.")],
    out: Annotated[Path, typer.Option(help="The folder for the tables.")] = Path("comparison"),
    metric: Annotated[str | None, typer.Option(help="The metric to test.")] = None,
) -> None:
    """Pair two runs by person: which settings differ, and how much better is B than A?"""
    from mieeg_bench.core.ledger import Ledger
    from mieeg_bench.report.compare import compared
    from mieeg_bench.report.terminal import as_rich
    from mieeg_bench.store import RunFolder

    for table in compared(_read(RunFolder(run_a)), _read(RunFolder(run_b)), out, metric).values():
        (grid,) = table.grids
        console.print(as_rich(grid) if grid.rows else grid.caption)
    print(f"Table: {Ledger(out.expanduser(), 'comparison').latest('differences.csv')}")


def _read(folder: "RunFolder") -> "Run":
    run = folder.read()
    if not run.is_current:
        print(folder.unfinished_note(), file=sys.stderr)
    return run


@app.command()
def explain(
    folder: Annotated[Path, typer.Argument(help="A run folder.")],
    data_dir: DataDir = None,
    trust: Trust = None,
    jobs: Annotated[
        int | None, typer.Option(min=-1, help="Analyses to run at once. 1 uses no worker.")
    ] = None,
) -> None:
    """Add to a run's report what its saved models learned."""
    from mieeg_bench.store import RunFolder

    store = RunFolder.existing(folder)
    from mieeg_bench.explain import explain_run
    from mieeg_bench.tracking import log_run

    with store.locked():
        run = _read(store)
        print(f"Report: {explain_run(run, data_dir, tuple(trust or ()), jobs=jobs)}")
        try:
            log_run(run)
        except Exception as error:
            print(f"MLflow was not updated: {error}", file=sys.stderr)


@app.command()
def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete it.")] = False) -> None:
    """Show the cache of trials and features. What is cleared is computed again when needed."""
    from mieeg_bench.core.cache import cache_folder, cached_files, format_bytes
    from mieeg_bench.core.cache_limit import LIMIT, cache_limit, clear_cache

    limit, files = cache_limit(), cached_files()
    size = format_bytes(sum(file.stat().st_size for file in files))
    if clear:
        clear_cache()
    print(f"{'Deleted ' if clear else ''}{len(files)} files, {size}, in {cache_folder()}")
    print(f"Its limit is {format_bytes(limit)}. {LIMIT} sets another.")


@app.command()
def ui(
    folder: Annotated[Path, typer.Argument(help="A run folder.")],
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default a free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Open a run in MLflow."""
    from mieeg_bench.tracking import serve

    serve(folder, port, browser)
