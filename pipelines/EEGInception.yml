# EEG-Inception for motor imagery (Zhang et al., 2021)
# It has the paper's 48 filters, and is slow on a CPU. braindecode's 558,028 weights are for 12.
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
