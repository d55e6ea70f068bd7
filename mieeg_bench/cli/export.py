"""The command that writes a saved model as an ONNX file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mieeg_bench.cli.options import (
    BadChannels,
    Model,
    Offset,
    Trust,
    Unit,
    app,
    split_names,
    with_file_options,
)


@app.command()
@with_file_options
def export(
    model: Model,
    out: Annotated[Path, typer.Option(help="A new ONNX file, or an earlier export.")],
    for_recording: Annotated[
        Path | None,
        typer.Option(
            "--for", help="A recording of yours, whose rate and whitening the file takes."
        ),
    ] = None,
    events: Annotated[
        list[str] | None,
        typer.Option(help="The trials' markers, as T1,T2; by default those of the training data."),
    ] = None,
    offset: Offset = None,
    bad_channels: BadChannels = None,
    unit: Unit = None,
    trust: Trust = None,
    **about_file: Any,
) -> None:
    """Write a saved model as one ONNX file, from unfiltered microvolts to probabilities."""
    from mieeg_bench.decoder.folder import check_recording, read_card
    from mieeg_bench.export.destination import check_can_export

    read_card(model)  # a typing mistake should not wait for torch
    recording = for_recording and check_recording(for_recording)
    check_can_export(model, out)
    from mieeg_bench.export.exporting import export_decoder

    markers, bads = split_names(events), split_names(bad_channels)
    path = export_decoder(
        model, out, recording, markers, offset, bads, unit, trust or (), **about_file
    )
    print(f"ONNX file: {path}")
