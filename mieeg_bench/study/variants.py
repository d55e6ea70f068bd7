"""A variant whose `base` is another entry of its study."""

from mieeg_bench.errors import InputError
from mieeg_bench.study.files import shipped
from mieeg_bench.study.schema import PipelineChoice


def with_inherited(choice: PipelineChoice, entries: list[PipelineChoice]) -> PipelineChoice:
    """Return the entry with all that its bases state. A shipped name always means that pipeline."""
    seen = [choice]
    while choice.base not in shipped("pipelines"):
        base = next((entry for entry in entries if entry.name == choice.base != entry.base), None)
        if base is None:
            break
        if any(base is entry for entry in seen) or choice.name is None:
            raise InputError(
                f'"{choice.base}" needs a variant with a `name`, that is not its own base.'
            )
        seen.append(base)
        merged = {
            key: getattr(base, key) | getattr(choice, key) for key in ("model", "training", "space")
        }
        stated = choice.model_dump(exclude_unset=True)
        choice = base.model_copy(update=stated | merged | {"base": base.base})
    return choice
