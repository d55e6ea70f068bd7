# MI-MBFT, Table III: three baselines on BCI IV 2a, across sessions
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: [1, 40], filter: fir, sfreq: 250}
pipelines: [MBFT, EEGNet, ShallowNet, EEGTCNet]
seeds: [2024]
# The paper has no validation set: all training trials train, and the last epoch is tested.
training: {recipe: paper, validation: 0}
