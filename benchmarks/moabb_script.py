"""Tangent space on four PhysioNet subjects, with MOABB alone: `moabb_script DATA OUT`."""

import sys

from moabb.evaluations import CrossSubjectEvaluation
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mieeg_bench.datasets import PhysionetLeftRight, data_folder
from mieeg_bench.paradigms import ImageryTrials

if __name__ == "__main__":
    pipeline = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(max_iter=1000))
    with data_folder(sys.argv[1]):
        datasets = [PhysionetLeftRight([1, 2, 3, 4])]
        evaluation = CrossSubjectEvaluation(ImageryTrials(), datasets, hdf5_path=".")
        evaluation.process({"TangentSpace": pipeline}).to_csv(sys.argv[2])
