# The aligned study with each augmentation
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 4}
trials:
  band: [8, 32]
  filter: iir
  align: riemannian
  channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
pipelines:
  - {name: RMFNet with segments, base: RMFNet, augment: segments}
  - {name: RMFNet with mirror, base: RMFNet, augment: mirror}
  - {name: MFMSRNet with segments, base: MFMSRNet, augment: segments}
  - {name: MFMSRNet with mirror, base: MFMSRNet, augment: mirror}
  - {name: MBFT with segments, base: MBFT, augment: segments}
  - {name: MBFT with mirror, base: MBFT, augment: mirror}
  - {name: EEGNet with segments, base: EEGNet, augment: segments}
  - {name: EEGNet with mirror, base: EEGNet, augment: mirror}
training: {max_epochs: 32, batch_size: 16, lr: 0.001}
