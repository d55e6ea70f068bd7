"""Digests of the code that fits a pipeline."""

from importlib.metadata import version

from mieeg_bench import kernels
from mieeg_bench.core import objects
from mieeg_bench.core.digests import digest, feature_versions
from mieeg_bench.core.files import checksum
from mieeg_bench.core.imports import import_object
from mieeg_bench.core.revisions import BUILDING_BLOCKS, revision_digest
from mieeg_bench.core.user_code import sources_of
from mieeg_bench.fitting.user_files import named_files, user_sources
from mieeg_bench.study.pipeline_spec import PipelineSpec


def user_digest(spec: PipelineSpec) -> str:
    """Return a digest of the user's modules and the files that a pipeline names, if it has any."""
    named = dict.fromkeys(map(checksum, named_files(spec)))  # a file and its copy count once
    contents = [*map(checksum, user_sources(spec)), *named]
    return digest(contents) if contents else ""


def pipeline_code(spec: PipelineSpec) -> str:
    """Return what stands for a pipeline's code in its keys.

    That is the revisions of our components that it uses, the libraries' feature versions, and the
    source of classes that come from anywhere else.
    """
    # The names of objects from a Python session hold a digest of their code.
    steps = [step for step in spec.steps if step["from"] != objects.__name__]
    classes = [import_object(step["from"], step["name"]) for step in steps]
    if spec.network and objects.PREFIX not in str(spec.network.network):
        classes.append(spec.network.kind)
    sources = [source for kind in classes for source in sources_of(kind)]
    settings = str([spec.steps, spec.param_grid, spec.space])
    is_foreign = bool(sources or user_sources(spec)) or objects.__name__ in settings
    uses = {
        "splits": True,
        "fitting": True,
        "augmentation": spec.augment,
        "training": spec.network or is_foreign,
        "adaptation": is_foreign or (spec.network and spec.classifier().test_access != "none"),
        "shortcuts": spec.network or is_foreign,
        "search": spec.search or spec.param_grid,
    }
    # Code that is not ours may build on any of our classes.
    uses |= {name: is_foreign or name in settings for name in BUILDING_BLOCKS}
    components = list(filter(uses.get, uses))
    if spec.filter_bank:
        components.append("FilterBank")
    sampler = feature_versions({"optuna": version("optuna")}) if spec.search else None
    is_compiled = bool(spec.network) and kernels.enabled()
    return digest(revision_digest(components), *sources, sampler, is_compiled)
