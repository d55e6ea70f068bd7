# RMF-Net, Table 1: nine baselines on BCI IV 2a, across sessions
datasets: [BNCI2014_001]
evaluation: {name: CrossSession, train_sessions: [0train]}
trials: {tmax: 4, band: null, sfreq: 250}
pipelines:
  [RMFNet, ShallowNet, EEGNet, EEGTCNet, TSSEFFNet, ATCNet, Conformer, BaseNet, CTNet, MSCFormer]
seeds: [2021, 2023, 2024]
# The paper trains the baselines exactly as it trains RMF-Net.
training:
  recipe: paper
  lr: 0.0002
  betas: [0.9, 0.999]
  weight_decay: 0.01
  batch_size: 32
  max_epochs: 2000
  min_epochs: 600
  patience: 150
  validation: 0.2
