"""Write docs/api.md from the docstrings of the public names."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from pydoc import locate
from typing import Any

PAGE = Path(__file__).with_name("api.md")
# A name's members stand after it, behind dots.
SECTIONS = {
    "Studies and reports": """run_study inspect_data load_report report.page.Report .tables
        .figures .findings .cautions .methods report.write_report
        compare_runs tracking.log_results""",
    "Estimators": """get_pipeline with_channels training.NetworkClassifier
        pipelines.SymmetricTangentClassifier""",
    "Saved models": """train_decoder adapt_decoder export_decoder load_decoder
        decoder.predicting.Decoder .predict .replay .stream decoder.streaming.Stream .push .skip""",
    "Datasets": """datasets.Recordings datasets.Epoched datasets.PhysionetLeftRight
        datasets.Simulated datasets.data_folder datasets.fetching""",
    "Paradigms": "paradigms.ImageryTrials paradigms.RegionMVMD paradigms.PhaseLocking",
    "Networks": "models.RMFNet models.MFMSRNet models.MBFT",
    "Signal code": "signal.mvmd signal.kplv signal.assign_regions",
}


def page() -> str:
    parts = ["# API reference", "This page is written from the docstrings."]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names.split():
            if not name.startswith("."):
                owner = locate(owner_name := f"mieeg_bench.{name}")
                parts.append(_entry(f"### `{owner_name}`", name.rpartition(".")[2], owner))
            else:
                member = inspect.getattr_static(owner, name[1:])
                parts.append(_entry(f"#### `{name}`", name[1:], member))
    return "\n\n".join(parts) + "\n"


def _entry(heading: str, name: str, value: Any) -> str:
    parts = [heading]
    is_returned = name in ("Report", "Decoder", "Stream")  # and never built by hand
    if not is_returned and not isinstance(value, property | cached_property):
        parameters = inspect.signature(value).parameters.values()
        listed = [str(own.replace(annotation=own.empty)) for own in parameters]
        text = f"{name}({', '.join(own for own in listed if own != 'self')})"
        parts.append(f"```text\n{re.sub(r'<[^>]*>', '...', text)}\n```")
    own = value.__doc__.partition(".. rubric::")[0]  # braindecode appends its own text
    return "\n\n".join([*parts, _markdown(inspect.cleandoc(own).strip())])


def _markdown(docstring: str) -> str:
    """Turn NumPy's sections into lists."""
    text = re.sub(r"^(\w[\w ]*)\n-{3,}\n", r"**\1**\n\n", docstring, flags=re.MULTILINE)
    text = re.sub(r"^(\w[\w, ]*?) :", r"- `\1`:", text, flags=re.MULTILINE)
    text = re.sub(r"::\n\n((?: .*\n)+)", r":\n\n```text\n\1```\n", text)  # a block of shapes
    return re.sub(r"^ {4}", "  ", text, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
