# ATCNet (Altaheri et al., 2023)
name: ATCNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: ATCNet
      model: {conv_max_norm_const: 0.6}
      paper:
        weight_decay: null # the authors' own, which differs by layer
        lr: 0.001
        batch_size: 64
        max_epochs: 1000
        patience: 300
