# Small, but it reaches every library: a file reader, compiled layers, statistics and the page.
datasets:
  - name: Recordings
    parameters:
      files: data/sub-{subject}.edf
      events: {left_hand: left_hand, right_hand: right_hand}
      interval: [0, 2]
evaluation: {name: CrossSubject, folds: 2}
pipelines: [TangentSpace, Best, EEGNet, RMFNet, MFMSRNet, MBFT]
training: {max_epochs: 2}
