# Four classes of simulated EEG across subjects, with training cut short: minutes on two cores
name: demo (simulated)
datasets:
  - name: Simulated
    parameters:
      n_subjects: 12 # with fewer than nine, none of eight comparisons can be significant
      n_sessions: 1
      n_runs: 1
      n_trials: 8
      classes: [left_hand, right_hand, feet, tongue]
evaluation: {name: CrossSubject, folds: 2}
trials: {tmax: 2, sfreq: 128}
pipelines: [TangentSpace, RMFNet, MFMSRNet, MBFT, ShallowNet, EEGNet, Conformer, CSP, Best]
training: {max_epochs: 20, batch_size: 16}
