"""A linear decoder that learns which left-right symmetry its task has."""

from mieeg_bench.models.symmetric.classifier import SymmetricTangentClassifier

__all__ = ["SymmetricTangentClassifier"]
