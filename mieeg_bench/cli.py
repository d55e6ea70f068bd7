"""The command. It parses, calls and prints, and imports heavy libraries only when it needs them."""

import atexit
import errno
import gc
import shlex
import signal
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table

from mieeg_bench.errors import InputError, RunError
from mieeg_bench.execution.processes import own_this_process

if TYPE_CHECKING:
    from mieeg_bench.store import Run, RunFolder

app = typer.Typer(
    help="Benchmark motor-imagery EEG decoders.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
console = Console(markup=False, highlight=False, emoji=False)

Out = Annotated[Path, typer.Option(help="The run folder. Fits that it already holds are kept.")]
Jobs = Annotated[
    int | None,
    typer.Option(min=-1, help="Folds to run at once; one a core by default. 1 uses no worker."),
]
Device = Annotated[
    str, typer.Option(help="auto, cpu, cuda for all GPUs, or a list such as cuda:0,cuda:2.")
]
DataDir = Annotated[Path | None, typer.Option(help="MNE's data folder; by default your own.")]
StudyName = Annotated[str, typer.Argument(help="A study file, or the name of a shipped study.")]
Unit = Annotated[
    str | None, typer.Option(help="V, mV, uV or nV, if the signal states none or a wrong one.")
]
ChannelNames = Annotated[
    list[str] | None,
    typer.Option(help="The electrodes in order, as C3,Cz,C4, if they are unnamed."),
]
Sfreq = Annotated[float | None, typer.Option(help="The rate in Hz, if a file states none.")]
XdfStream = Annotated[str | None, typer.Option(help="The EEG stream of an XDF file with several.")]
Axes = Annotated[
    list[str] | None, typer.Option(help="The order of an array's axes, as time,channel,trial.")
]
Tmin = Annotated[
    float | None, typer.Option(help="The first sample of cut trials, in seconds from the cue.")
]
Trust = Annotated[
    list[str] | None, typer.Option(help="A class of your own that a saved model may import.")
]


@app.command()
def demo(out: Out = Path("runs/demo"), jobs: Jobs = None, device: Device = "auto") -> None:
    """Compare the three networks with the baselines on simulated EEG, in a few minutes."""
    from mieeg_bench.study.files import shipped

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
) -> None:
    """Run a study, log it to MLflow and write its report."""
    from mieeg_bench.study import load_study

    _, path = load_study(study)  # a typing mistake should not wait for torch
    out = out or Path("runs", path.stem)
    from mieeg_bench.run import preview_study, run_study

    if dry_run:
        print(preview_study(study, out, data_dir, refit))
        return
    run_study(study, out, data_dir, jobs, device, scheduler=scheduler, refit=refit)
    _show_scores(out)


def _show_scores(folder: Path) -> None:
    from mieeg_bench.core.ledger import Ledger
    from mieeg_bench.report.runs import from_runs
    from mieeg_bench.report.terminal import score_table
    from mieeg_bench.store import RunFolder

    for scores in from_runs([RunFolder(folder).read()]).datasets:
        console.print(score_table(scores))
    print(f"Report: {Ledger(folder / 'report', 'report').latest('index.html')}")
    print(f"MLflow: mieeg-bench ui {shlex.quote(str(folder))}")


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
    if "study.yml" in (ledger := Ledger(out.expanduser(), "inspection")).written:
        print(f"Draft study: {ledger.latest('study.yml')}")


@app.command()
def report(
    sources: Annotated[list[Path], typer.Argument(help="Run folders, or one CSV file of results.")],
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
    """Write tables, figures and a page from stored runs, or from MOABB's results."""
    from mieeg_bench.core.ledger import Ledger
    from mieeg_bench.report import write_report
    from mieeg_bench.store import RunFolder

    if study is not None:
        if len(sources) > 1:
            raise InputError("--study chooses among the studies of one run folder. Name only one.")
        (folder := RunFolder(sources[0])).manifest()
        if study == 0:
            print("\n".join(folder.studies.listing(folder.has_fold)))
            return
        run, out = folder.read(study), out or folder.path / f"study-{study}"
        with Ledger(out, "study").writing() as draft:
            run.write_files(draft)
        page = write_report(run, out / "report", metric, reference)
    elif len(sources) == 1 and sources[0].is_file():
        page = write_report(sources[0], out, metric, reference)
    elif len(sources) > 1 or out is not None:
        runs = [_read(RunFolder(source)) for source in sources]
        page = write_report(runs, out or Path("report"), metric, reference)
    else:
        (folder := RunFolder(sources[0])).manifest()
        with folder.locked():
            (run := _read(folder)).export()
            page = write_report(run, None, metric, reference)
    print(f"Report: {page}")


def _read(folder: "RunFolder") -> "Run":
    if not (run := folder.read()).is_current:
        print(folder.unfinished_note(), file=sys.stderr)
    return run


@app.command()
def explain(
    folder: Annotated[Path, typer.Argument(help="A run folder.")],
    data_dir: DataDir = None,
    trust: Trust = None,
) -> None:
    """Add to a run's report what its saved models learned."""
    from mieeg_bench.store import RunFolder

    (store := RunFolder(folder)).manifest()
    from mieeg_bench.explain import explain_run
    from mieeg_bench.tracking import log_run

    with store.locked():
        print(f"Report: {explain_run(run := _read(store), data_dir, tuple(trust or ()))}")
        try:
            log_run(run)
        except Exception as error:
            print(f"MLflow was not updated: {error}", file=sys.stderr)


@app.command()
def train(
    study: StudyName,
    pipeline: Annotated[str, typer.Option(help="The name of one of the study's pipelines.")],
    out: Annotated[Path, typer.Option(help="The model's folder. An earlier model is replaced.")],
    data_dir: DataDir = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    dataset: Annotated[str | None, typer.Option(help="Which, if the study has several.")] = None,
    for_recording: Annotated[
        Path | None, typer.Option("--for", help="A recording of yours, whose electrodes it uses.")
    ] = None,
    channel_names: ChannelNames = None,
    sfreq: Sfreq = None,
    stream: XdfStream = None,
    axes: Axes = None,
    tmin: Tmin = None,
) -> None:
    """Train one pipeline on all of a study's trials, and save it with its preprocessing."""
    from mieeg_bench.decoder.training import train_decoder

    train_decoder(
        study, pipeline, out, data_dir, device, dataset, for_recording=for_recording,
        channel_names=_split(channel_names) or None, sfreq=sfreq, stream=stream,
        axes=_split(axes) or None, tmin=tmin,
    )  # fmt: skip
    print(f"Model: {out}")
    print(f"Use it: mieeg-bench predict {shlex.quote(str(out))} RECORDING --out predictions.csv")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A folder that `train` wrote.")],
    recordings: Annotated[
        list[Path], typer.Argument(help="A recording, or the runs of one session in their order.")
    ],
    out: Annotated[Path, typer.Option(help="A new CSV file, or earlier predictions.")],
    events: Annotated[
        list[str] | None,
        typer.Option(help="The trials' markers, as T1,T2; by default those of the training data."),
    ] = None,
    offset: Annotated[
        float | None, typer.Option(help="Seconds from a marker to its cue; by default as trained.")
    ] = None,
    bad_channels: Annotated[
        list[str] | None, typer.Option(help="Channels to interpolate, as C3,Pz.")
    ] = None,
    unit: Unit = None,
    channel_names: ChannelNames = None,
    sfreq: Sfreq = None,
    stream: XdfStream = None,
    events_file: Annotated[
        str | None, typer.Option(help="A table of onsets and labels. {stem} is a recording's name.")
    ] = None,
    axes: Axes = None,
    tmin: Tmin = None,
    trust: Trust = None,
) -> None:
    """Write a saved model's class and probabilities for each trial of a recording."""
    from mieeg_bench.core.files import write_csv
    from mieeg_bench.core.ledger import Ledger
    from mieeg_bench.decoder.folder import check_recording, check_table_path, read_card

    read_card(model)  # a typing mistake should not wait for torch
    paths = [check_recording(recording) for recording in recordings]
    table_path = check_table_path(out, model)
    from mieeg_bench.decoder.predicting import load_decoder

    table = load_decoder(model, trust or ()).predict(
        paths,
        events=_split(events),
        offset=offset,
        bad_channels=_split(bad_channels),
        unit=unit,
        channel_names=_split(channel_names) or None,
        sfreq=sfreq,
        stream=stream,
        events_file=events_file,
        axes=_split(axes) or None,
        tmin=tmin,
        tell=lambda warning: print(warning, file=sys.stderr),
    )
    with (ledger := Ledger(table_path.parent, "predictions")).writing(replace_all=False) as draft:
        write_csv(draft / table_path.name, table)
    written = ledger.latest(table_path.name)
    print(f"Predictions for {len(table)} trials: {out if written == table_path else written}")


def _split(options: list[str] | None) -> list[str]:
    return [name.strip() for option in options or () for name in option.split(",") if name.strip()]


@app.command()
def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete it.")] = False) -> None:
    """Show the cache of trials and features. What is cleared is computed again when needed."""
    from mieeg_bench.core.cache import cache_folder, cached_files, format_bytes

    files = cached_files()
    size = format_bytes(sum(file.stat().st_size for file in files))
    for file in files if clear else ():
        file.unlink()
    print(f"{'Deleted ' if clear else ''}{len(files)} files, {size}, in {cache_folder()}")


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


@app.command("list")
def list_names() -> None:
    """List the pipelines, studies, paradigm files and datasets that a study can name."""
    from mieeg_bench.study.files import shipped

    for kind in ("pipelines", "studies", "paradigms"):
        table = Table(kind.capitalize(), "", box=None)
        for name, path in shipped(kind).items():
            table.add_row(name, path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "))
        console.print(table, "")
    from mieeg_bench.datasets import DATASETS

    names = ", ".join([*DATASETS, "Recordings", "Epoched"])
    console.print(f"Datasets: {names}, and MOABB's motor-imagery datasets by name.")


def _skip_last_collection() -> None:
    # torch loads Triton when it trains, and Triton would list its uncollected objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    own_this_process()
    for category in (DeprecationWarning, FutureWarning):
        warnings.simplefilter("ignore", category)
    # The libraries make a million lasting objects, and looking for garbage in them takes seconds.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (InputError, RunError, OSError) as error:
        print(error, file=sys.stderr)
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if is_full and sys.argv[1:2] not in (["train"], ["predict"]):
            print(
                "Finished fits are safe. Make room for the run folder and the cache (see "
                "`mieeg-bench cache`), then run the study again.",
                file=sys.stderr,
            )
        sys.exit(2 if isinstance(error, InputError) else 1)
