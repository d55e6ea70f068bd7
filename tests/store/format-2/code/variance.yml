name: Variance
pipeline:
  - {name: LogVariance, from: moabb.pipelines.features}
  - {name: LinearDiscriminantAnalysis, from: sklearn.discriminant_analysis}
