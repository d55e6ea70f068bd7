# The three networks and two baselines across PhysioNet's first 16 subjects: minutes on two cores
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 2}
trials:
  band: [8, 32]
  tmax: 2
  sfreq: 128
  channels: [FC3, FCz, FC4, C3, Cz, C4, CP3, CPz, CP4]
  align: riemannian
augment: mirror
pipelines: [TangentSpace, RMFNet, MFMSRNet, MBFT, EEGNet]
training: {max_epochs: 25} # about half of the usual, for a first look
