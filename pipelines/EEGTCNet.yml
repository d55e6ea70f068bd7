# EEG-TCNet (Ingolfsson et al., 2020)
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
