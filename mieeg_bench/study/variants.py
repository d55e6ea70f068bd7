"""A variant whose `base` is another entry of its study."""

from mieeg_bench.core.shipped import shipped
from mieeg_bench.errors import InputError
from mieeg_bench.preprocessing.settings import is_causal
from mieeg_bench.study.schema import PipelineChoice, Study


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


def causal_alignment(study: Study) -> tuple[str, str] | None:
    """Return the key and the method of the first pipeline that is aligned causally, if one is."""
    for index, stated in enumerate(study.pipelines):
        method = with_inherited(stated, study.pipelines).align
        if is_causal(method or study.trials.align):
            key = f"pipelines[{index}].align" if method else "trials.align"
            return key, str(method or study.trials.align)
    return None
