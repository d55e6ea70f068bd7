# MFMSRNet, Table 1: six baselines on BCI IV 2a, across subjects
datasets: [BNCI2014_001]
evaluation: {name: CrossSubject, train_sessions: [0train], test_sessions: [1test]}
trials: {tmax: 4, band: [4, 40], filter: iir, sfreq: 250}
pipelines: [MFMSRNet, EEGNet, EEGInception, Conformer, TensorCSPNet, GraphCSPNet, CorAtt]
seeds: [2024]
training: {recipe: paper}
