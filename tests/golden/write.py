"""Write numbers.json after a revision was raised: `python -m tests.golden.write [COMPONENT...]`.

It refuses to replace numbers that have moved while their revisions have not. Users' fits would
then be kept, though the code no longer gives them.
"""

import json
import os
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mieeg_bench.core.digests import feature_versions, library_versions
from mieeg_bench.core.revisions import RESTS_ON, REVISIONS
from tests.golden.cases import CASES, numbers_of

FILE = Path(__file__).with_name("numbers.json")


def revisions_of(component):
    """Return the revisions of all that a case's numbers pass through."""
    names = {component, *CASES[component].through}
    names |= {RESTS_ON[name] for name in names & RESTS_ON.keys()}
    return {name: REVISIONS[name] for name in sorted(names)}


def moved(component, stored, found):
    """Return the names of the stored arrays that are gone, or differ by more than rounding."""
    return [
        name
        for name, old in stored.items()
        if len(found.get(name, ())) != len(old)
        or np.abs(np.subtract(found[name], old)).max()
        > CASES[component].tolerance * np.abs(old).max()
    ]


def updated(component, stored, found):
    """Return a component's new entry. Numbers that still hold stay, so that none can creep."""
    revisions = revisions_of(component)
    libraries = " ".join(map("=".join, feature_versions(library_versions()).items()))
    if stored is None:
        return {"revisions": revisions, "libraries": libraries, "numbers": found}
    changes = [
        revisions[name] - old for name, old in stored["revisions"].items() if name in revisions
    ]
    if min(changes) < 0:
        sys.exit(f"{component}: a revision was lowered, which would bring old fits back.")
    names = moved(component, stored["numbers"], found)
    if names and not any(changes) and libraries == stored["libraries"]:
        sys.exit(
            f"{component}: {', '.join(names)} moved, so nothing is written. Undo the change, or "
            f"raise the revision of {' or '.join(revisions)} in mieeg_bench/core/revisions.py."
        )
    kept = {name: old for name, old in stored["numbers"].items() if name not in names}
    return {"revisions": revisions, "libraries": libraries, "numbers": found | kept}


def write(components, file=FILE):
    entries = json.loads(file.read_bytes())
    for component in components:
        with TemporaryDirectory() as folder:
            found = numbers_of(component, Path(folder))
        entries[component] = updated(component, entries.get(component), found)
    text = json.dumps(entries, indent=1)
    text = re.sub(r"\[[^]]*]", lambda array: json.dumps(json.loads(array[0])), text)
    file.write_text(f"{text}\n", encoding="utf-8")


if __name__ == "__main__":
    with TemporaryDirectory() as os.environ["MIEEG_BENCH_CACHE"]:  # or old results would answer
        write(sys.argv[1:] or CASES)
