# MSCFormer (Zhao et al., 2025)
name: MSCFormer
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: MSCFormer
      paper:
        lr: 0.001
        betas: [0.5, 0.999]
        batch_size: 72
        max_epochs: 1000
        patience: null
