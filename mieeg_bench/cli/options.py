"""The command, and the options that its parts share."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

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
Model = Annotated[Path, typer.Argument(help="A folder that `train` wrote.")]
BadChannels = Annotated[list[str] | None, typer.Option(help="Channels to interpolate, as C3,Pz.")]
