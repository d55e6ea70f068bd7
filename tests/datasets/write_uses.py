"""Writes the datasets' part of `mieeg-bench list`: python -m tests.datasets.write_uses"""

from collections import defaultdict
from collections.abc import Iterator

from moabb.datasets.utils import dataset_dict

from mieeg_bench.core.shipped import DATASET_USES
from mieeg_bench.datasets.catalogue import DATASETS, catalogue, corrected, facts_of
from mieeg_bench.datasets.obstacles import obstacles
from mieeg_bench.evaluations import EVALUATIONS


def lines() -> Iterator[str]:
    """Yield a line for each dataset, with what it supports and why not the rest."""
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


if __name__ == "__main__":
    DATASET_USES.write_text("\n".join(lines()) + "\n", encoding="utf-8")
