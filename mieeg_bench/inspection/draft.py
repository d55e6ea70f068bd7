"""The study that `inspect` writes: its lines, the comments on them, and whether it runs."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from mieeg_bench.core.files import write_text
from mieeg_bench.core.imports import look_beside
from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.read_options import study_line
from mieeg_bench.core.schema import validate
from mieeg_bench.core.shipped import shipped
from mieeg_bench.errors import InputError
from mieeg_bench.jobs.preparing import prepare_benchmark
from mieeg_bench.study import Study
from mieeg_bench.study.datasets import Source, resolve_datasets

Keys = tuple[str | int, ...]  # the way to a line, as ("datasets", 0, "parameters", "unit")

_WIDTH = 100
_MOST_COMMENTS = 20  # on one line
_BLOCKS = ("datasets", "parameters", "trials", "bad_channels")  # written a line for each entry


@dataclass
class Draft:
    """A study as plain values. Its paths do not depend on where it is saved."""

    content: dict[str, Any]
    comments: dict[Keys, list[str]] = field(default_factory=dict)
    new_codes: dict[str, str] = field(default_factory=dict)  # of the datasets that a mend changed
    is_new: bool = False  # drafted for a folder, and not taken from the user's study
    hindrances: list[str] = field(default_factory=list)  # why it cannot run, in sentences

    @classmethod
    def for_folder(cls) -> Self:
        """Return the start of a study for files that have none."""
        content = {
            "datasets": [{}],
            "evaluation": "WithinSession",
            "trials": {"band": [8, 30], "align": "riemannian"},
            "pipelines": ["TangentSpace", "CSP", "Best"],
        }
        comment = "Drafted by `mieeg-bench inspect`. Check each guess before you see any score."
        return cls(content, {(): [comment]}, is_new=True)

    @classmethod
    def of_study(cls, study: Study, path: Path) -> Self:
        """Return a user's study, with paths that work from any folder."""
        content, folder = study.model_dump(exclude_unset=True), Path(study.root or path.parent)
        look_beside(folder.resolve())  # for a dataset's `reader`
        if path not in shipped("studies").values():
            content = {"root": str(folder.resolve())} | content
        content["pipelines"] = [
            entry["base"] if len(entry) == 1 else entry for entry in content["pipelines"]
        ]
        content["datasets"] = [
            {key: value for key, value in entry.items() if value != {}}
            for entry in content["datasets"]
        ]
        for dataset in content["datasets"]:
            if dataset["name"].lower() in ("recordings", "epoched"):
                dataset["name"] = dataset["name"].capitalize()
                _gather_parameters(dataset, folder)
        comment = f"{path.name}, as `mieeg-bench inspect` mended it."
        return cls(content, {(): [comment]})

    def state(self, keys: Keys, value: Any, *comments: str) -> None:
        """Set a line, and add the comments above it."""
        self._section(keys)[keys[-1]] = value
        self.comment(keys, *comments)

    def add(self, keys: Keys, values: Iterable[Any], *comments: str) -> None:
        """Add to a line that is a list."""
        stated = self._section(keys).get(keys[-1]) or ()
        self.state(keys, list(dict.fromkeys([*stated, *values])), *comments)

    def _section(self, keys: Keys) -> Any:
        """Return the mapping that holds a line, made if need be."""
        section: Any = self.content
        for key in keys[:-1]:
            if isinstance(key, str) and section.get(key) is None:
                section[key] = {}
            section = section[key]
        return section

    def ask(self, keys: Keys, value: Any, comment: str) -> None:
        """Write a line that only the user can fill in."""
        self.state(keys, value, f"FILL IN: {comment}")
        self.hindrances.append(f"Fill in `{keys[-1]}`.")

    def comment(self, keys: Keys, *comments: str) -> None:
        """Add comments above a line, or with no keys above all."""
        self.comments[keys] = list(dict.fromkeys([*self.comments.get(keys, ()), *comments]))

    def source(self, dataset: dict[str, Any]) -> Source:
        """Build one dataset with the study's trial settings, whatever its evaluation needs."""
        content = {key: self.content.get(key) for key in ("root", "trials")}
        content |= {"datasets": [dataset], "evaluation": "WithinSession", "pipelines": "CSP"}
        try:
            return resolve_datasets(validate(content, Study), Path())[0]
        except InputError as error:  # it need not be the study's first
            error.args = (str(error).removeprefix("datasets[0]: "),)
            raise

    def refusal(self, data_dir: str | Path | None) -> str:
        """Return why `run` would refuse the study, or "". No code of a user's pipeline is run."""
        content = self.content
        if not self.is_new:
            content = content | {"pipelines": ["CSP"], "reference": None, "search": None}
            content |= {"sweep": {}, "augment": None}
        quietly = warnings.catch_warnings(action="ignore")  # `run` will give them
        with TemporaryDirectory(prefix="mieeg-bench-") as folder, quietly:
            path = Path(folder, "study.yml")
            write_text(path, Draft(content, new_codes=self.new_codes).text())
            try:
                prepare_benchmark(path, data_dir, Reporter(quiet=True), download=False)
            except InputError as error:
                return str(error).removeprefix(f"{path}: ")
        return ""

    def text(self) -> str:
        """Return the study as YAML, with its comments."""
        text = "\n".join([*self._comments((), ""), *self._lines(self.content, (), "")]) + "\n"
        for old, new in self.new_codes.items():
            text = text.replace(old, new)
        return text

    def _lines(self, section: dict[Any, Any], above: Keys, indent: str) -> Iterator[str]:
        for key, value in section.items():
            keys = (*above, key)
            yield from self._comments(keys, indent)
            if not value or key not in _BLOCKS:
                yield indent + study_line(key, value)
            elif isinstance(value, dict):
                yield f"{indent}{key}:"
                yield from self._lines(value, keys, f"{indent}  ")
            else:
                yield f"{key}:"
                for index, dataset in enumerate(value):
                    first, *others = self._lines(dataset, (*keys, index), "    ")
                    yield from (f"  - {first.lstrip()}", *others)

    def _comments(self, keys: Keys, indent: str) -> Iterator[str]:
        for comment in self.comments.get(keys, [])[:_MOST_COMMENTS]:
            printable = "".join(letter if letter.isprintable() else " " for letter in comment)
            lines = textwrap.wrap(
                printable, _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False
            )
            yield from (f"{indent}# {line}" for line in lines)


def _gather_parameters(dataset: dict[str, Any], folder: Path) -> None:
    """Put all that a reader of files takes under `parameters`, with an absolute `root`."""
    stated = {key.lower(): value for key, value in dataset.get("parameters", {}).items()}
    for key in {"rename", "exclude", "include"} & dataset.keys():
        stated.setdefault(key, dataset.pop(key))  # either place will do
    root = folder / Path(str(stated.get("root", "."))).expanduser()
    dataset["parameters"] = stated | {"root": str(root.resolve())}
