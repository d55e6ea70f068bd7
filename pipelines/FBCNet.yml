# FBCNet: a filter bank with log-variance (Mane et al., 2021)
name: FBCNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: FBCNet
      model:
        n_bands: [[4, 8], [8, 12], [12, 16], [16, 20], [20, 24], [24, 28], [28, 32], [32, 36], [36, 40]]
      paper:
        lr: 0.001
        batch_size: 16
        max_epochs: 1500
        patience: 200
