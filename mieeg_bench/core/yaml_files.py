"""Reading YAML as people type it, into a checked model."""

import re
from pathlib import Path
from typing import Any, cast

import yaml

from mieeg_bench.core.schema import Model, validate
from mieeg_bench.errors import InputError

MAX_BYTES = 100_000
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 30

_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` and `010` as decimal numbers, `1:30` and dates as text, and each key once."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [pair for pair in pairs if not pair[0].endswith((":int", ":float", ":timestamp"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                line = key.start_mark.line + 1
                raise InputError(f'line {line}: "{key.value}" is given twice. Keep one.')
            seen.add(str(key.value))
        return node


_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(r"[-+]?[0-9]{1,30}$"), list("-+0123456789"))
_Loader.add_implicit_resolver(
    f"{_TAG}float",
    re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$|[-+]?\.inf$|\.nan$"),
    list("-+.0123456789"),
)
_Loader.add_constructor(f"{_TAG}int", lambda _, node: int(node.value))
# MOABB's own pipeline files hold tuples.
_Loader.add_constructor(
    f"{_TAG}python/tuple", lambda loader, node: tuple(loader.construct_sequence(cast(Any, node)))
)


def read_yaml(path: Path, model: type[Model]) -> Model:
    """Return the file's content as `model`. Every mistake names the file and the key or line."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 1000} kB.")
        return validate(_parse(content), model)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}: byte {error.position} is not text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        cure = (
            "Write a plain value, without a tag."
            if "tag" in str(error.problem)
            else "Indent with spaces, and put text that holds : { } [ ] or # in quotes."
        )
        raise InputError(f"{path}: line {line}: {error.problem}. {cure}") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested deeper than {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(content: bytes) -> Any:
    loader = _Loader(content)
    root = loader.get_single_node()
    if root is None:
        raise InputError("it is empty.")
    pending, count = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(node, yaml.CollectionNode):
            is_mapping = isinstance(node, yaml.MappingNode)
            children = [part for pair in node.value for part in pair] if is_mapping else node.value
            pending += [(child, depth + 1) for child in children]
            count += len(children)
            if count > MAX_VALUES:
                raise InputError(f"its aliases expand to more than {MAX_VALUES:,} values.")
    return loader.construct_document(root)
