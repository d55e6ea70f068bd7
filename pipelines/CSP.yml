# Six common spatial patterns, with linear discriminant analysis
name: CSP
paradigms: [ImageryTrials]
pipeline:
  - name: Covariances # pyRiemann's; this import also registers the paradigm
    from: mieeg_bench.pipelines
    parameters: {estimator: oas}
  - name: CSP
    from: pyriemann.spatialfilters
    parameters: {nfilter: 6}
  - name: LinearDiscriminantAnalysis
    from: sklearn.discriminant_analysis
