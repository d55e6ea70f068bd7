"""The one scikit-learn classifier for every network."""

from mieeg_bench.training.classifier import NetworkClassifier

__all__ = ["NetworkClassifier"]
