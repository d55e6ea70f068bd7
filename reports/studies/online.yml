# Rest against left against right, as a live decoder would see them
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 2}
trials:
  band: [8, 32]
  align: riemannian
  sfreq: 250
  channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
augment: mirror
online: {window: 2, step: 0.25}
pipelines:
  - RMFNet
  - MFMSRNet
  - MBFT
  - ShallowNet
  - EEGNet
  - {name: ATCNet, base: ATCNet, model: {conv_block_pool_size_1: 4}} # 8 needs longer windows
  - Conformer
  - TangentSpace
  - CSP
  - Best
reference: TangentSpace
