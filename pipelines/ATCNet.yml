# ATCNet (Altaheri et al., 2023)
# The learning rate, the norm limits and the weight decay follow the authors' code. Keras's penalty
# l·w² has the gradient 2·l·w, so their factors of 0.009 and 0.5 are decays of 0.018 and 1.0.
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
