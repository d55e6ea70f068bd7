"""A saved pipeline in the form that a study's calibration takes."""

from dataclasses import dataclass

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from mieeg_bench.decoder.predicting import Decoder
from mieeg_bench.study.pipeline_spec import PipelineSpec
from mieeg_bench.training import NetworkClassifier


@dataclass(frozen=True, kw_only=True)
class SavedSpec(PipelineSpec):
    """Its steps are those that were loaded. The card's names are never imported, as nobody has
    said that they trust them.
    """

    loaded: Pipeline

    @classmethod
    def of(cls, decoder: Decoder) -> "SavedSpec":
        """Return the spec of a decoder's shared pipeline."""
        card, pipeline = decoder.card, decoder.pipeline
        steps = [
            {
                "from": type(step).__module__,
                "name": type(step).__name__,
                "parameters": step.get_params() if isinstance(step, NetworkClassifier) else {},
            }
            for _, step in pipeline.steps
        ]
        return cls(
            name=card.training.pipeline,
            origin="a saved model",
            base=None,
            steps=steps,
            param_grid=card.calibration.param_grid if card.calibration else None,
            augment=tuple(card.training.augment),
            declared_access=card.handover,
            loaded=pipeline,
        )

    def unfitted(self) -> Pipeline:
        return clone(self.loaded)
