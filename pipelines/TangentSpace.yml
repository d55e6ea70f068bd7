# Covariances in the tangent space, with logistic regression
name: TangentSpace
paradigms: [ImageryTrials]
pipeline:
  - name: Covariances # pyRiemann's; this import also registers the paradigm
    from: mieeg_bench.pipelines
    parameters: {estimator: oas}
  - name: TangentSpace
    from: pyriemann.tangentspace
    parameters: {metric: riemann}
  - name: LogisticRegression
    from: sklearn.linear_model
    parameters: {C: 1.0, max_iter: 1000}
