"""The analyses of `explain`, as files in a report's folder."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from mieeg_bench.files import atomic, remove, write_csv
from mieeg_bench.report import figures

_FOLDER, _INDEX = "explain", "index.json"


class Explanations:
    def __init__(self, folder: Path) -> None:
        self.folder, self.index = folder, list[dict[str, str]]()

    @classmethod
    @contextmanager
    def rewriting(cls, report: Path) -> Iterator["Explanations"]:
        """Replace the report's analyses, once all the new ones are written."""
        with atomic(report / _FOLDER) as partial:
            partial.mkdir()
            yield (saved := cls(partial))
            (partial / _INDEX).write_text(json.dumps(saved.index), encoding="utf-8")
            remove(report / _FOLDER)

    def add(self, stem: str, title: str, caption: str, table: pd.DataFrame, figure: Figure) -> None:
        figures.save(figure, self.folder / stem)
        write_csv(self.folder / f"{stem}.csv", table)
        self.index.append({"stem": stem, "title": title, "caption": caption})


def stored_explanations(report: Path) -> dict[str, list[dict[str, str]]]:
    """Return each analysis's caption and picture, by its pipeline's title."""
    folder, found = report / _FOLDER, dict[str, list[dict[str, str]]]()
    for entry in json.loads((folder / _INDEX).read_bytes()) if (folder / _INDEX).exists() else ():
        if re.fullmatch(r"[\w-]+", entry["stem"]):  # so that it names no file elsewhere
            png = base64.b64encode((folder / f"{entry['stem']}.png").read_bytes()).decode()
            found.setdefault(entry["title"], []).append(entry | {"png": png})
    return found
