# TS-SEFFNet (Li et al., 2021)
# The authors released no training code. The settings are those of Wimpff's reimplementation.
name: TSSEFFNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: TSSEFFNet
      paper:
        lr: 0.001
        weight_decay: 0.01
        batch_size: 64
        max_epochs: 1000
        patience: null
