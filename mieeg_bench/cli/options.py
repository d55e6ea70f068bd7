"""The command, and the options that its parts share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from mieeg_bench import __version__

app = typer.Typer(
    help="Benchmark motor-imagery EEG decoders.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
console = Console(markup=False, highlight=False, emoji=False)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"mieeg-bench {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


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
Offset = Annotated[
    float | None, typer.Option(help="Seconds from a marker to its cue; by default as trained.")
]
Trust = Annotated[
    list[str] | None, typer.Option(help="A class of your own that a saved model may import.")
]
Model = Annotated[Path, typer.Argument(help="A folder that `train` or `adapt` wrote.")]
Labels = Annotated[
    list[str] | None,
    typer.Option(help="Each marker's class, as 2=left_hand,3=right_hand; by default as trained."),
]
BadChannels = Annotated[list[str] | None, typer.Option(help="Channels to interpolate, as C3,Pz.")]

# The fields of ReadOptions, each with its type on the command line.
_ABOUT_FILES: dict[str, tuple[Any, str]] = {
    "channel_names": (list[str], "The electrodes in order, as C3,Cz,C4, if they are unnamed."),
    "sfreq": (float, "The rate in Hz, if a file states none."),
    "stream": (str, "The EEG stream of an XDF file with several."),
    "marker_stream": (str, "The stream of an XDF file that holds the cues."),
    "marker_column": (str, "The column or channel that holds the cues, by name or number."),
    "time_column": (str, "A table's column of times, by name or number."),
    "events_file": (str, "A table of onsets and labels. {stem} is a recording's name."),
    "event_columns": (list[str], "That table's columns, as onset=cue_time,label=true_class."),
    "reader": (str, "Your function from a path to MNE's Raw, as my_lab.read."),
    "data": (str, "The signal's array in a .mat or .npz file."),
    "markers": (str, "The markers' array or struct in such a file."),
    "labels": (str, "The labels' array in a file of cut trials."),
    "label_column": (str, "The column of that array that holds the labels."),
    "axes": (list[str], "The order of an array's axes, as time,channel,trial."),
    "tmin": (float, "The first sample of cut trials, in seconds from the cue."),
}


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options on what a file leaves unsaid, as its keyword arguments."""
    *parameters, _ = signature(command).parameters.values()
    for name, (kind, text) in _ABOUT_FILES.items():
        option = typer.Option(help=text, rich_help_panel="What a file leaves unsaid")
        annotation: Any = Annotated[kind | None, option]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )

    @wraps(command)
    def parsing(**given: Any) -> None:
        for name in ("channel_names", "axes"):
            given[name] = split_names(given[name]) or None
        pairs = (text.partition("=") for text in split_names(given["event_columns"]))
        given["event_columns"] = {key: column for key, _, column in pairs} or None
        if given["reader"] or given.get("trust"):
            from mieeg_bench.core.imports import look_beside  # and with it NumPy

            look_beside(Path.cwd())
        command(**given)

    parsing.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    parsing.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return parsing


def split_names(options: list[str] | None) -> list[str]:
    """Return the names in an option that may be repeated, or list them with commas."""
    return [name.strip() for option in options or () for name in option.split(",") if name.strip()]
