"""Digests of the code that fits a pipeline."""

from importlib.metadata import version

from mieeg_bench import kernels
from mieeg_bench.core import objects
from mieeg_bench.core.digests import code_digest, digest
from mieeg_bench.core.files import checksum
from mieeg_bench.core.imports import import_object
from mieeg_bench.core.own_code import sources_of
from mieeg_bench.evaluation.own_files import named_files, own_sources
from mieeg_bench.study.pipeline_spec import PipelineSpec


def own_digest(spec: PipelineSpec) -> str:
    """Return a digest of the user's modules and the files that a pipeline names, if it has any."""
    files = [*own_sources(spec), *named_files(spec)]
    return digest([checksum(file) for file in files]) if files else ""


def pipeline_code(spec: PipelineSpec) -> str:
    """Return a digest of the code that fits a pipeline, the user's own included."""
    # The names of objects from a Python session hold a digest of their code.
    steps = [step for step in spec.steps if step["from"] != objects.__name__]
    classes = [import_object(step["from"], step["name"]) for step in steps]
    parts = [f"evaluation/{name}.py" for name in ("fold", "estimator", "calibration", "access")]
    parts += [
        "study/pipeline_spec.py",
        "training/prediction.py",
        "training/domains.py",
        "splits/calibration.py",
    ]
    parts += [
        "splits/inner.py",
        "splits/windows.py",
        "evaluation/command_rule.py",
        "signal/commands.py",
    ]
    parts += [f"core/{name}.py" for name in ("trial_set", "trials", "inputs", "electrodes")]
    if spec.search is not None:
        parts += ["study/spaces.py", "evaluation/search.py", "splits"]
    if spec.augment:
        parts += ["signal", "training"]
    if spec.network is not None:
        classes += [spec.network.kind] * (objects.PREFIX not in str(spec.network.network))
        parts += ["signal", "kernels", "models", "training"]
    elif any(kind.__module__.startswith("mieeg_bench.") for kind in classes):
        parts += ["signal", "models/symmetric"]
    elif spec.filter_bank is not None:
        parts.append("signal/filter_bank.py")
    sources = [source for kind in classes for source in sources_of(kind)]
    sampler = [version("optuna")] if spec.search is not None else []
    return digest(code_digest(*parts), *sources, *sampler, bool(spec.network) and kernels.enabled())
