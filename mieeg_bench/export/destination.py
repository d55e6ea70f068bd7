"""What must hold before an export starts, and writing its file. Nothing heavy is imported."""

from importlib.util import find_spec
from pathlib import Path

from mieeg_bench.core.ledger import Ledger
from mieeg_bench.decoder.folder import check_can_create
from mieeg_bench.errors import InputError

_KIND = "export"


def check_can_export(model: Path, out: Path) -> Path:
    """Return where to write the file. It replaces only an earlier export that is unedited."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError('`export` needs ONNX. Install it with: pip install "mieeg-bench[onnx]"')
    path = out.expanduser().resolve()
    if path.is_relative_to(model.expanduser().resolve()):
        raise InputError(f"{out} lies in the model's folder. Choose a place outside it.")
    if not Ledger(path.parent, _KIND).may_write(path.name):
        raise InputError(
            f"{out} exists, and `export` did not write it as it is. "
            "Choose another name for --out, or delete it."
        )
    check_can_create(path)
    return path


def write_file(path: Path, content: bytes) -> Path:
    """Write it whole, and return its path. That is another if someone took `path` meanwhile."""
    ledger = Ledger(path.parent, _KIND)
    with ledger.writing(replace_all=False) as draft:
        (draft / path.name).write_bytes(content)
    return ledger.latest(path.name)
