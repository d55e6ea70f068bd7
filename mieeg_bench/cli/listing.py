"""The command that lists what a study can name."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.table import Table

from mieeg_bench.cli.options import app, console
from mieeg_bench.errors import check_known


@app.command("list")
def list_names(
    name: Annotated[str, typer.Argument(help="A study or pipeline to print, for a copy.")] = "",
) -> None:
    """List the pipelines, studies, paradigm files and datasets that a study can name."""
    from mieeg_bench.study.files import shipped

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
    print("Datasets", *_datasets(), sep="\n")
    print(
        "Recordings and Epoched read your own files. The chronological split and causal alignment "
        "need what calibration does."
    )


def _datasets() -> Iterator[str]:
    """Yield a line for each dataset, with what it supports and why not the rest."""
    from moabb.datasets.utils import dataset_dict

    from mieeg_bench.datasets.catalogue import DATASETS, catalogue, corrected, facts_of
    from mieeg_bench.datasets.obstacles import obstacles
    from mieeg_bench.evaluations import EVALUATIONS

    uses = (*EVALUATIONS, "online", "calibration")
    kinds = DATASETS | {name: dataset_dict[name] for name in catalogue() if name in dataset_dict}
    for name, kind in kinds.items():
        dataset = corrected(kind())
        found = obstacles(dataset, facts_of(dataset))
        refused = defaultdict(list)
        for use in ("any study", *uses, "mirror"):
            if use in found:
                refused[found[use].cause].append(use)
        supported = [use for use in uses if use not in found and "any study" not in found]
        causes = [f" Not {', '.join(names)}: it {cause}." for cause, names in refused.items()]
        yield f" {name:22} {', '.join(supported) or 'Nothing'}.{''.join(causes)}"
