# BCI IV 2b: trained on PhysioNet and on everybody's sessions 1–3
datasets:
  - BNCI2014_004
  - {name: PhysionetLeftRight, train_only: true}
evaluation: {name: CrossSession, test_sessions: [3test, 4test], pooled: true}
trials: {band: [8, 32], align: riemannian, channels: [C3, Cz, C4], tmax: 4}
augment: mirror
pipelines: [RMFNet, MFMSRNet, MBFT, EEGNet, ATCNet, TangentSpace, CSP, Best, BestWithEEGNet]
reference: TangentSpace
