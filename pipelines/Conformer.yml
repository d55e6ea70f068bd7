# EEG Conformer (Song et al., 2023)
name: Conformer
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: EEGConformer
      paper:
        lr: 0.0002
        betas: [0.5, 0.999]
        batch_size: 72
        max_epochs: 2000
        patience: null
