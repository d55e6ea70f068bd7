# MI-MBFT, Table IV: PhysioNet across subjects, in ten groups
datasets: [PhysionetLeftRight]
evaluation: {name: CrossSubject, folds: 10}
trials: {tmax: 4, band: [1, 40], filter: fir, sfreq: 250}
pipelines: [MBFT, EEGNet, ShallowNet, EEGTCNet]
seeds: [2024]
# The paper has no validation set: all training trials train, and the last epoch is tested.
training: {recipe: paper, validation: 0}
