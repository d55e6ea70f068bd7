"""The analyses of `explain`, as files in a report's folder."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.core.files import write_csv
from mieeg_bench.core.ledger import Ledger, Say
from mieeg_bench.report import figures

_FOLDER, _INDEX = "explain", "index.json"


class Explanations:
    """The analyses that are being written into `folder`, and their index."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.index = folder, list[dict[str, str]]()

    @classmethod
    @contextmanager
    def rewriting(cls, report: Path, say: Say) -> Iterator["Explanations"]:
        """Replace the report's analyses, once all the new ones are written."""
        with Ledger(report / _FOLDER, "explain", say).writing() as draft:
            saved = cls(draft)
            yield saved
            (draft / _INDEX).write_text(json.dumps(saved.index), encoding="utf-8")

    def add(self, stem: str, title: str, caption: str, table: pd.DataFrame, figure: Figure) -> None:
        """Write an analysis as `stem`.png, .pdf and .csv. The page groups them by `title`."""
        figures.save(figure, self.folder / stem)
        write_csv(self.folder / f"{stem}.csv", table)
        self.index.append({"stem": stem, "title": title, "caption": caption})


def stored_explanations(report: Path) -> dict[str, list[dict[str, Any]]]:
    """Return each analysis's caption and files, by its pipeline's title."""
    ledger, found = Ledger(report / _FOLDER, "explain"), dict[str, list[dict[str, Any]]]()
    index = ledger.latest(_INDEX)
    for entry in json.loads(index.read_bytes()) if ledger.owns(index.name) else ():
        picture = ledger.latest(f"{entry['stem']}.png")
        if re.fullmatch(r"[\w-]+", entry["stem"]) and picture.is_file():  # and none elsewhere
            files = {
                kind: ledger.latest(f"{entry['stem']}.{kind}") for kind in ("png", "pdf", "csv")
            }
            present = {kind: file for kind, file in files.items() if file.is_file()}
            found.setdefault(entry["title"], []).append(entry | present)
    return found
