# Three PhysioNet subjects with clear motor rhythms, within sessions at 8–32 Hz
datasets:
  - {name: PhysionetLeftRight, subjects: [2, 7, 15]}
evaluation: WithinSession
trials:
  band: [8, 32]
  channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
pipelines: [RMFNet, MFMSRNet, MBFT, EEGNet, ShallowNet, TangentSpace]
