name: format-2
note: null
root: code
datasets:
- name: Simulated
  subjects: [1, 2]
  parameters:
    n_subjects: 2
    n_sessions: 2
    n_runs: 1
    n_trials: 6
    classes: [left_hand, right_hand]
    channels: [C3, Cz, C4]
    sfreq: 100
    seed: 0
    eye_movement: 0
    drift: 0
evaluation:
- {name: CrossSession, folds: null, split: auto, test_subjects: null, train_sessions: null,
  test_sessions: null, test_datasets: null, pooled: null}
- {name: CrossSubject, folds: null, split: auto, test_subjects: null, train_sessions: null,
  test_sessions: null, test_datasets: null, pooled: null}
trials:
  classes: [left_hand, right_hand]
  tmin: 0.0
  tmax: 1.0
  band: [4.0, 40.0]
  filter: causal
  sfreq: 100.0
  channels: [C3, Cz, C4]
  reference: null
  notch: null
  bad_channels: null
  max_amplitude: null
  align: null
pipelines:
- name: TangentSpace
  base: TangentSpace
  augment: []
  space: {}
- name: Variance
  base: variance.yml
  augment: []
  space: {}
reference: TangentSpace
seeds: [2024]
training: {}
augment: null
search: null
calibration: null
match_channels: shared
online: null
sweep:
  test.noise: [1]
