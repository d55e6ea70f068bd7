"""The commands that train a model and use it."""

import gc
import sys
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from mieeg_bench.cli.options import (
    BadChannels,
    ChannelNames,
    DataDir,
    Labels,
    Model,
    Offset,
    StudyName,
    Trust,
    Unit,
    app,
    console,
    split_names,
    with_file_options,
)
from mieeg_bench.core.shell import command_line

if TYPE_CHECKING:
    import pandas as pd


@app.command()
@with_file_options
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
    unit: Unit = None,
    offset: Offset = None,
    **about_file: Any,
) -> None:
    """Train one pipeline on all of a study's trials, and save it with its preprocessing."""
    from mieeg_bench.decoder.training import train_decoder

    train_decoder(
        study, pipeline, out, data_dir, device, dataset, for_recording=for_recording,
        unit=unit, offset=offset, **about_file,
    )  # fmt: skip
    _announce(out)


@app.command()
@with_file_options
def adapt(
    model: Model,
    recordings: Annotated[list[Path], typer.Argument(help="One person's labelled recordings.")],
    out: Annotated[Path, typer.Option(help="The new model's folder.")],
    events: Labels = None,
    offset: Offset = None,
    bad_channels: BadChannels = None,
    unit: Unit = None,
    trust: Trust = None,
    **about_files: Any,
) -> None:
    """Adapt a saved model to one person, and tell from held-out trials whether that helps."""
    from mieeg_bench.decoder.folder import check_recording, check_replaceable, read_card

    read_card(model)  # a typing mistake should not wait for torch
    paths = [check_recording(recording) for recording in recordings]
    check_replaceable(out.expanduser().resolve())
    from mieeg_bench.decoder.adapting import adapt_decoder

    labels, bads = split_names(events) or None, split_names(bad_channels)
    adapt_decoder(model, paths, out, labels, offset, bads, unit, trust or (), **about_files)
    _announce(out)


@app.command()
@with_file_options
def predict(
    model: Model,
    recordings: Annotated[
        list[Path], typer.Argument(help="A recording, or the runs of one session in their order.")
    ],
    out: Annotated[Path, typer.Option(help="A new CSV file, or earlier predictions.")],
    events: Annotated[
        list[str] | None,
        typer.Option(help="The trials' markers, as T1,T2; by default those of the training data."),
    ] = None,
    offset: Offset = None,
    bad_channels: BadChannels = None,
    unit: Unit = None,
    trust: Trust = None,
    **about_files: Any,
) -> None:
    """Write a saved model's class and probabilities for each trial of a recording."""
    from mieeg_bench.decoder.folder import check_recording, check_table_path, read_card

    read_card(model)  # a typing mistake should not wait for torch
    paths = [check_recording(recording) for recording in recordings]
    table_path = check_table_path(out, model)
    from mieeg_bench.decoder.predicting import load_decoder

    table = load_decoder(model, trust or ()).predict(
        paths,
        events=split_names(events),
        offset=offset,
        bad_channels=split_names(bad_channels),
        unit=unit,
        tell=lambda warning: print(warning, file=sys.stderr),
        **about_files,
    )
    print(f"Read: {table.attrs['read']}")
    print(f"Predictions for {len(table)} trials: {_write(table, table_path, out)}")


@app.command()
@with_file_options
def replay(
    model: Model,
    recording: Annotated[Path, typer.Argument(help="A whole recording. It needs no markers.")],
    out: Annotated[Path, typer.Option(help="A new CSV file, or earlier decisions.")],
    events: Labels = None,
    offset: Offset = None,
    bad_channels: BadChannels = None,
    unit: Unit = None,
    trust: Trust = None,
    **about_file: Any,
) -> None:
    """Write what a model of an online study would have decided, and score that by the cues."""
    from mieeg_bench.decoder.folder import check_recording, check_table_path, read_card

    read_card(model)
    path, table_path = check_recording(recording), check_table_path(out, model)
    from mieeg_bench.decoder.predicting import load_decoder
    from mieeg_bench.decoder.replaying import score_in_words

    table = load_decoder(model, trust or ()).replay(
        path, split_names(bad_channels), unit, split_names(events) or None, offset, **about_file
    )
    counts = f"{(table['command'] != '').sum()} commands and {(table['predicted'] == '').sum()} bad"
    print(f"{len(table)} windows, with {counts} ones: {_write(table, table_path, out)}")
    print(score_in_words(table.attrs.get("score")))


@app.command()
def live(
    model: Model,
    stream: Annotated[str, typer.Option(help="The name of the amplifier's LSL stream.")],
    network: Annotated[
        bool, typer.Option("--network", help="Also search, and publish to, other computers.")
    ] = False,
    bad_channels: BadChannels = None,
    unit: Unit = None,
    channel_names: ChannelNames = None,
    trust: Trust = None,
) -> None:
    """Decode a Lab Streaming Layer stream, and publish probabilities and commands, until Ctrl-C."""
    from mieeg_bench.decoder.folder import read_card

    classes = read_card(model).classes
    from rich.live import Live as Display

    from mieeg_bench.datasets.recordings.units import parse_unit
    from mieeg_bench.decoder.live import Live
    from mieeg_bench.decoder.predicting import load_decoder

    decoder, volts = load_decoder(model, trust or ()), parse_unit(unit) if unit else None
    decoding = Live(
        decoder, stream, network, split_names(channel_names), volts, split_names(bad_channels)
    )
    print(f'Publishing "{stream}-probabilities" and "{stream}-commands". Ctrl-C stops.', flush=True)
    gc.freeze()  # a search through the libraries' objects would delay a decision
    with suppress(KeyboardInterrupt), Display(console=console, auto_refresh=False) as display:
        fault = ""
        for row, new_fault, amplitude in map(astuple, decoding):
            if new_fault != fault:
                fault = new_fault
                console.print(f"Signal: {fault or 'good'}")
            if row and row[-1]:
                console.print(f"{row[0]:8.2f} s  command: {row[-1]}")
            if row and row[1]:
                bars = (
                    f"{name} {'█' * round(10 * p):<10}"
                    for name, p in zip(classes, row[2:-1], strict=True)
                    if p == p
                )
                display.update(Text(f"{' '.join(bars) or row[1]} {amplitude:.0f} µV"), refresh=True)
            else:
                display.update(Text("No decision"), refresh=True)


def _announce(model: Path) -> None:
    from mieeg_bench.decoder.folder import read_card

    verb = "replay" if read_card(model).online else "predict"
    use = command_line("mieeg-bench", verb, model, "RECORDING", "--out", "predictions.csv")
    print(f"Model: {model}\nUse it: {use}")


def _write(table: "pd.DataFrame", path: Path, as_typed: Path) -> Path:
    from mieeg_bench.core.files import write_csv
    from mieeg_bench.core.ledger import Ledger

    ledger = Ledger(path.parent, "predictions")
    with ledger.writing(replace_all=False) as draft:
        write_csv(draft / path.name, table)
    written = ledger.latest(path.name)
    return as_typed if written == path else written
