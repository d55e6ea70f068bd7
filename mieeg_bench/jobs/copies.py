"""What a run folder needs so that someone else can run its study: own code, and requirements."""

import re
from importlib.metadata import distribution, packages_distributions
from pathlib import Path
from platform import python_version

from mieeg_bench.core.digests import LIBRARIES
from mieeg_bench.core.ledger import COPIES
from mieeg_bench.core.user_code import imports_in, user_modules
from mieeg_bench.fitting.user_files import dotted_names, named_files, user_sources
from mieeg_bench.jobs.benchmark import Benchmark
from mieeg_bench.store import Manifest
from mieeg_bench.store.records import COPIED_NAME

_MAX_BYTES = 10**6  # of one file


def with_copies(manifest: Manifest, benchmark: Benchmark) -> Manifest:
    """Add the user's files as they are now, and let the study name these in the originals' place.

    The kinds of file that can hold recordings or weights are only listed.
    """
    study = manifest.study
    names = [dataset.parameters.get("reader") or "" for dataset in study.datasets]
    # Each file with its place among the copies. Pipeline files were read before the trials were.
    modules, others, as_read = user_modules(names), dict[Path, Path](), dict[Path, bytes]()
    for part in benchmark.parts:
        for spec in part.pipelines.values():
            names += dotted_names(spec)
            modules |= user_sources(spec)
            others |= named_files(spec)
            if spec.file_content:
                file = Path(spec.origin)
                is_beside = file.parent == spec.folder
                others[file] = Path("" if is_beside else file.parent.name, file.name)
                as_read[file] = spec.file_content
    copied = {}
    for file, place in (others | modules).items():
        name = place.as_posix()
        if re.match(COPIED_NAME, name) and file.stat().st_size <= _MAX_BYTES:
            content = (as_read.get(file) or file.read_bytes()).decode("latin-1")
            if manifest.copies.setdefault(name, content) == content:  # or the name is taken
                copied[str(file)], study.root = name, COPIES
                continue
        manifest.not_copied.append(str(file))
    for choice in study.pipelines:
        choice.base = copied.get(choice.base, choice.base)
    for entry in study.datasets + study.pipelines:
        if re.search(r"mieeg_bench\.core\.objects\.|'object':", repr(entry)):
            manifest.not_copied.append(f"{entry.name}, which was an object in Python")
    for file in modules:
        names += imports_in(file.read_bytes())
    if study.search:
        names.append("optuna")
    manifest.requirements = _requirements(names, manifest.versions)
    return manifest


def _requirements(imported: list[str], versions: dict[str, str]) -> str:
    """Return a file for pip. What came from no index is a comment: there its name is anybody's."""
    pins = {f"{name}=={version}\n" for name, version in versions.items()}
    packages = {name.partition(".")[0] for name in imported} - {"", *LIBRARIES}
    providers = packages_distributions() if packages else {}  # which takes a moment
    for package in packages:
        for found in map(distribution, providers.get(package, ())):
            mark = "# " if found.read_text("direct_url.json") else ""
            pins.add(f"{mark}{found.name}=={found.version}\n")
    text = (
        f"# For Python {python_version()}. Get a package behind a # from its authors, not PyPI.\n"
    )
    text += "".join(sorted(pins)).replace("mieeg-bench=", "# mieeg-bench=")
    return re.sub(r"\+.*", "", text)  # a local suffix, as in 2.5.0+cpu, is on no ordinary index
