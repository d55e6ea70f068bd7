"""A look at recordings before anything is trained, and a study that runs on them."""

from mieeg_bench.inspection.inspecting import inspect_data

__all__ = ["inspect_data"]
