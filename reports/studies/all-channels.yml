# The aligned study on all 64 channels, without the networks
datasets:
  - {name: PhysionetLeftRight, subjects: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]}
evaluation: {name: CrossSubject, folds: 4}
trials:
  band: [8, 32]
  filter: iir
  align: riemannian
pipelines: [TangentSpace, CSP, Best]
