"""Where the cache lies, and what it holds."""

import os
import re
from pathlib import Path

from platformdirs import user_cache_path

from mieeg_bench.files import PARTIAL

_CACHED = re.compile(f"[0-9a-f]{{24}}[.-]|{re.escape(PARTIAL)}")


def cache_folder() -> Path:
    """Return the cache. It is a subfolder, so that clearing it never touches a user's files."""
    chosen = os.environ.get("MIEEG_BENCH_CACHE")
    parent = Path(chosen).expanduser() if chosen else user_cache_path("mieeg-bench")
    return parent.absolute() / "mieeg-trials"


def cached_files() -> list[Path]:
    return sorted(p for p in cache_folder().glob("*") if _CACHED.match(p.name) and p.is_file())


def format_bytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
