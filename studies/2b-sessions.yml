# BCI IV 2b: trained on each person's sessions 1–3
datasets:
  - BNCI2014_004
evaluation: {name: CrossSession, test_sessions: [3test, 4test]}
trials: {band: [8, 32], align: riemannian, channels: [C3, Cz, C4], tmax: 4}
augment: mirror
pipelines:
  - RMFNet
  - MFMSRNet
  - MBFT
  - EEGNet
  - ATCNet
  - TangentSpace
  - CSP
  - Best
reference: TangentSpace
