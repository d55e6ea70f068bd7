# EEGNet-8,2 (Lawhern et al., 2018)
# braindecode lists 2,484 weights, which is the count for 512 samples.
name: EEGNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: EEGNet
      model: {drop_prob: 0.5, final_layer_with_constraint: true}
      paper:
        lr: 0.001
        batch_size: 64
        max_epochs: 500
        patience: null
