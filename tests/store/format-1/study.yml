name: format 1
datasets:
- name: Simulated
  subjects: [1, 2]
  parameters:
    n_subjects: 2
    n_sessions: 1
    n_runs: 1
    n_trials: 6
    classes: [left_hand, right_hand]
    channels: [C3, Cz, C4]
    sfreq: 250
    seed: 0
evaluation:
  name: CrossSubject
  folds: null
  split: auto
  test_subjects: [2]
  train_sessions: null
  test_sessions: null
trials:
  classes: [left_hand, right_hand]
  tmin: 0.0
  tmax: 1.0
  band: [4.0, 40.0]
  filter: iir
  sfreq: 250.0
  channels: [C3, Cz, C4]
  reference: null
  notch: null
  bad_channels: null
  max_amplitude: null
pipelines:
- {name: TangentSpace, base: TangentSpace}
- {name: CSP, base: CSP}
- name: EEGNet
  base: EEGNet
  model: {drop_prob: 0.5, final_layer_with_constraint: true}
  training:
    lr: 0.001
    betas: [0.9, 0.999]
    weight_decay: null
    batch_size: 64
    max_epochs: 3
    min_epochs: 0
    patience: null
    validation: 0.2
    standardize: true
    threads: 1
- name: MFMSRNet
  base: MFMSRNet
  model: {}
  training:
    lr: 0.001
    betas: [0.9, 0.999]
    weight_decay: null
    batch_size: 32
    max_epochs: 3
    min_epochs: 0
    patience: 20
    validation: 0.2
    standardize: true
    threads: 1
- name: RMFNet
  base: RMFNet
  model: {}
  training:
    lr: 0.0002
    betas: [0.9, 0.999]
    weight_decay: 0.01
    batch_size: 32
    max_epochs: 3
    min_epochs: 600
    patience: 150
    validation: 0.2
    standardize: true
    threads: 1
- name: MBFT
  base: MBFT
  model:
    branches: [high, mid1]
    depth: 1
  training:
    lr: 0.001
    betas: [0.9, 0.999]
    weight_decay: null
    batch_size: 100
    max_epochs: 3
    min_epochs: 0
    patience: null
    validation: 0.2
    standardize: true
    threads: 1
reference: TangentSpace
seeds: [2024]
training: {max_epochs: 3}
