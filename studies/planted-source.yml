# Two classes of simulated EEG, on which the manual checks what `explain` finds
datasets:
  - name: Simulated
    parameters: {n_subjects: 6, n_sessions: 2, n_runs: 1, n_trials: 15}
evaluation: {name: CrossSubject, folds: 2}
pipelines: [RMFNet, MFMSRNet, MBFT, ShallowNet, EEGNet, ATCNet, Conformer, TangentSpace, CSP]
training: {max_epochs: 10, batch_size: 16}
