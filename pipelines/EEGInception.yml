# EEG-Inception for motor imagery (Zhang et al., 2021)
name: EEGInception
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: EEGInceptionMI
      paper:
        lr: 0.005
        batch_size: 32
        max_epochs: 100
        patience: null
