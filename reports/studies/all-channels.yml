# The aligned study on all 64 channels
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 4}
trials:
  band: [8, 32]
  align: riemannian
augment: mirror
pipelines: [TangentSpace, CSP, Best, BestWithEEGNet]
