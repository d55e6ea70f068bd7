# Accuracy against the channels, the window and the number of training subjects
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 4}
trials:
  band: [8, 32]
  align: riemannian
  channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
augment: mirror
pipelines: [TangentSpace, CSP, Best]
sweep:
  trials.channels:
    3: [C3, Cz, C4]
    9: [FC3, FCz, FC4, C3, Cz, C4, CP3, CPz, CP4]
    22: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
  trials.tmax: [1, 2, 3, 4]
  training_subjects: [2, 4, 8]
