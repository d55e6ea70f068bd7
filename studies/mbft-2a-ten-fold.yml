# MI-MBFT, Table III: three baselines on BCI IV 2a, ten folds
datasets: [BNCI2014_001]
evaluation: {name: WithinSession, folds: 10, split: shuffled}
trials: {tmax: 4, band: [1, 40], filter: fir, sfreq: 250}
pipelines: [MBFT, EEGNet, ShallowNet, EEGTCNet]
seeds: [2024]
# The paper has no validation set: all training trials train, and the last epoch is tested.
training: {recipe: paper, validation: 0}
