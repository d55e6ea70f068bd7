# The aligned study with two more seeds
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 4}
trials:
  band: [8, 32]
  align: riemannian
  channels: [Fz, FC3, FC1, FCz, FC2, FC4, C5, C3, C1, Cz, C2, C4, C6, CP3, CP1, CPz, CP2, CP4, P1, Pz, P2, POz]
augment: mirror
pipelines: [MBFT, ATCNet]
seeds: [2025, 2026]
