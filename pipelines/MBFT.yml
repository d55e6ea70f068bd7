# MI-MBFT: a transformer with four time scales
name: MBFT
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: MBFT
      paper:
        lr: 0.001
        batch_size: 100
        max_epochs: 200
        patience: null
