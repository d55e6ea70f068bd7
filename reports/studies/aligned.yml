# 8–32 Hz with alignment, and calibration curves
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 4}
trials:
  band: [8, 32]
  filter: iir
  align: riemannian
  channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
pipelines:
  - RMFNet
  - MFMSRNet
  - MBFT
  - ShallowNet
  - EEGNet
  - {name: ATCNet, base: ATCNet, training: {weight_decay: {conv: 0.009, dense: 0.5}}}
  - TangentSpace
  - CSP
  - Best
reference: TangentSpace
training: {max_epochs: 32, batch_size: 16, lr: 0.001}
calibration: {trials: [5, 10, 20]}
