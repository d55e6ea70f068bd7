# EEG-TCNet (Ingolfsson et al., 2020)
# The dropout is the authors'. braindecode lists 4,516 weights, but the call that it lists beside
# that figure gives 4,048, as here.
name: EEGTCNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: EEGTCNet
      model: {kern_length: 32, drop_prob_eeg: 0.2, drop_prob_tcn: 0.3}
      paper:
        lr: 0.001
        batch_size: 64
        max_epochs: 750
        patience: null
