"""The revision of each component that decides predictions.

The keys of fits and of cached files hold these numbers, and no source text. Raise one when its
component gives other numbers than before: all that rests on it is then done again.
`tests/golden` fails if a component's numbers move while its revision stays.
"""

from collections.abc import Iterable

from mieeg_bench.core.digests import digest, feature_versions, library_versions

# Stages of a study are in lower case. What a pipeline is built from goes by its class's name.
REVISIONS = {
    "reading": 1,
    "preprocessing": 1,
    "alignment": 1,
    "splits": 1,
    "fitting": 1,  # of any pipeline to a fold, and its predictions
    "augmentation": 2,
    "training": 3,  # of networks
    "adaptation": 2,  # to the tested person, without labels
    "shortcuts": 1,  # with the compiled kernels
    "search": 1,  # with its metric, which is also that of `param_grid`
    "calibration": 2,
    "command_rule": 2,
    "controls": 1,
    "disturbances": 1,  # of the test trials, in a sweep
    "FilterBank": 1,
    "RegionModes": 1,
    "PhaseKernels": 1,
    "TensorCovariances": 1,
    "GraphCovariances": 1,
    "RMFNet": 1,
    "MFMSRNet": 1,
    "MBFT": 1,
    "CorAtt": 1,
    "GraphCSPNet": 1,
    "MSCFormer": 1,
    "TensorCSPNet": 1,
    "TSMNet": 1,
    "TSSEFFNet": 1,
    "SymmetricTangentClassifier": 1,  # which is Best
    "TangentAndNetwork": 1,
}
BUILDING_BLOCKS = [name for name in REVISIONS if name[0].isupper()]
RESTS_ON = {
    "RMFNet": "RegionModes",
    "MFMSRNet": "PhaseKernels",
    "TensorCSPNet": "TensorCovariances",
    "GraphCSPNet": "GraphCovariances",
    "TangentAndNetwork": "SymmetricTangentClassifier",
}


def revision_digest(components: Iterable[str]) -> str:
    """Return a digest of these components' revisions and of the libraries' feature versions."""
    names = set(components)
    names |= {RESTS_ON[name] for name in names & RESTS_ON.keys()}
    return digest({name: REVISIONS[name] for name in names}, feature_versions(library_versions()))
