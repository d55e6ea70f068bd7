datasets:
  - name: Simulated
    parameters: {n_subjects: 2, n_runs: 1}
evaluation: CrossSession
pipelines: [CSP]
search: {candidates: 2, folds: 2}
