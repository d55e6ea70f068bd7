# BCI IV 2b: trained on other people
datasets:
  - BNCI2014_004
evaluation: {name: CrossSubject, folds: 3, train_sessions: [0train, 1train, 2train], test_sessions: [3test, 4test]}
trials: {band: [8, 32], align: riemannian, channels: [C3, Cz, C4], tmax: 4}
augment: mirror
pipelines: [RMFNet, MFMSRNet, MBFT, EEGNet, ATCNet, TangentSpace, CSP, Best]
reference: TangentSpace
