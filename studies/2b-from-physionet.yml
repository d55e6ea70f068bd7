# BCI IV 2b: trained on PhysioNet alone
datasets:
  - BNCI2014_004
  - {name: PhysionetLeftRight, train_only: true}
evaluation: {name: CrossDataset, test_sessions: [3test, 4test]}
trials: {band: [8, 32], align: riemannian, channels: [C3, Cz, C4], tmax: 4}
augment: mirror
pipelines: [RMFNet, MFMSRNet, MBFT, EEGNet, ATCNet, TangentSpace, CSP, Best, BestWithEEGNet]
reference: TangentSpace
calibration: {trials: [20]}
