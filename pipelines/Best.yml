# Our recommendation for new subjects, with `band: [8, 32]` and `align: riemannian`
name: Best
paradigms: [ImageryTrials]
pipeline:
  - name: SymmetricTangentClassifier
    from: mieeg_bench.pipelines
    parameters: {cuts: [0.25, 0.5], shrinkage: 0.05}
