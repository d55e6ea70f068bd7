"""The BibTeX entries for what a report uses."""

import re
from collections.abc import Iterable
from importlib.resources import files

from mieeg_bench.report.scores import Comparison, arguments_of
from mieeg_bench.report.training import adaptation_of

_NEEDED = {
    "author": "author",
    "title": "title",
    "year": "year",
    "pages or DOI": "pages|doi|url|howpublished",
}


def entries() -> list[tuple[set[str], str]]:
    """Return each entry with the names in its `% for:` line."""
    text = files("mieeg_bench.report").joinpath("citations.bib").read_text("utf-8")
    found = re.findall(r"^% for: (.*?)\n(@.*?^\})", text, re.MULTILINE | re.DOTALL)
    return [(set(names.split()), entry) for names, entry in found]


def citations(comparison: Comparison, of_sections: Iterable[str] = ()) -> str:
    """Return the BibTeX entries of the datasets, pipelines and methods that were used."""
    used = {"always", *comparison.pipelines, *(scores.code for scores in comparison.datasets)}
    used.update(of_sections)
    for record in comparison.records:
        used |= {
            "runs",
            record.base or "",
            *record.augment,
            *(step["name"] for step in record.steps),
        }
        used.add(str(arguments_of(record).get("network")))
        used.add(adaptation_of(record).get("name", ""))
        if record.align:
            used.add("align")
    known, further = entries(), {}
    for run in comparison.runs:
        study = run.manifest.study
        used |= {choice.name for choice in study.datasets}
        if study.search:
            used.add("search")
        for dataset in run.manifest.datasets:  # MOABB's others, which are known by their DOI alone
            is_plain = re.fullmatch(r"\w+ 10\.[\w./()-]+", f"{dataset.name} {dataset.doi}")
            if is_plain and not any(dataset.name in names for names, _ in known):
                further[dataset.name] = f"@misc{{{dataset.name},\n  doi = {{{dataset.doi}}},\n}}"
    return (
        "\n\n".join([*(entry for names, entry in known if used & names), *further.values()]) + "\n"
    )


def incomplete(bibtex: str) -> dict[str, list[str]]:
    """Return what each entry lacks, under its key, if it lacks anything."""
    found = {
        key: [name for name, field in _NEEDED.items() if not re.search(f"\n  ({field}) =", entry)]
        for key, entry in re.findall(r"^@\w+\{(.*?),(.*?)^\}", bibtex, re.MULTILINE | re.DOTALL)
    }
    return {key: lacks for key, lacks in found.items() if lacks}
