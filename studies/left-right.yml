# Left against right hand in public data, for `train --for RECORDING`
datasets: [PhysionetLeftRight]
evaluation: {name: CrossSubject, folds: 5}
trials: {band: [8, 32], align: riemannian}
augment: mirror
pipelines: [Best, BestWithEEGNet, TangentSpace, EEGNet]
