# TCFormer (Altaheri et al., 2025)
# The learning rate, the betas and the weight decay are the authors'.
name: TCFormer
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: TCFormer
      paper:
        lr: 0.0009
        betas: [0.5, 0.999]
        weight_decay: 0.001
        batch_size: 48
        max_epochs: 1000
        patience: null
