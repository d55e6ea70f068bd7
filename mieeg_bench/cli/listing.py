"""The command that lists what a study can name."""

from typing import Annotated

import typer
from rich.table import Table

from mieeg_bench.cli.options import app, console
from mieeg_bench.core.shipped import DATASET_USES, shipped
from mieeg_bench.errors import check_known


@app.command("list")
def list_names(
    name: Annotated[str, typer.Argument(help="A study or pipeline to print, for a copy.")] = "",
) -> None:
    """List the pipelines, studies, paradigm files and datasets that a study can name."""
    if name:
        files = shipped("studies") | shipped("pipelines")
        check_known(name, files, "there is no shipped study or pipeline")
        typer.echo(files[name].read_bytes(), nl=False)  # in UTF-8, whatever the console's encoding
        return
    for kind in ("pipelines", "studies", "paradigms"):
        table = Table(kind.capitalize(), "", box=None)
        for name, path in shipped(kind).items():
            table.add_row(name, path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "))
        console.print(table, "")
    print("Datasets", DATASET_USES.read_text(encoding="utf-8"), sep="\n", end="")
    print(
        "Recordings and Epoched read your own files. The chronological split and causal alignment "
        "need what calibration does."
    )
