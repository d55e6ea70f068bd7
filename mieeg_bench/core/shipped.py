"""The studies, pipelines and paradigm settings that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the three folders inside the package, and a checkout beside it.
_ROOT = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

# What each dataset supports. Finding that out imports MOABB, which `list` does not wait for.
DATASET_USES = _PACKAGE / "datasets" / "uses.txt"


def shipped(kind: str) -> dict[str, Path]:
    """Return the files of "studies", "pipelines" or "paradigms" by name."""
    return {path.stem: path for path in sorted((_ROOT / kind).glob("*.yml"))}
