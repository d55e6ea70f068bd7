# New people in PhysioNet, also with disturbed test trials
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 4}
trials:
  band: [8, 32]
  sfreq: 250
  align: riemannian
  channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
augment: mirror
pipelines:
  [RMFNet, MFMSRNet, MBFT, ShallowNet, EEGNet, ATCNet, Conformer, TangentSpace, CSP, Best, BestWithEEGNet]
reference: TangentSpace
sweep:
  test.lost_channels: [3]
  test.interpolated_channels: [3]
  test.noise: [0.5]
  test.cap_shift: [2]
