# RMF-Net, Table 2: four baselines across ten PhysioNet subjects
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 10, 20, 30, 40, 50, 60, 70, 80, 90]}
evaluation: CrossSubject
trials: {tmax: 4, band: null, sfreq: 250}
pipelines:
  - {base: RMFNet, model: {regions: physionet-paper}}
  - ShallowNet
  - Conformer
  - CTNet
  - MSCFormer
seeds: [2024]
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
