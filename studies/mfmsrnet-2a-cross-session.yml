# MFMSRNet, Table 1: six baselines on BCI IV 2a, within subjects
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: [4, 40], filter: iir, sfreq: 250}
pipelines: [MFMSRNet, EEGNet, EEGInception, Conformer, TensorCSPNet, GraphCSPNet, CorAtt]
seeds: [2024]
training: {recipe: paper}
