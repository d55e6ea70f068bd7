# Graph-CSPNet (Ju and Guan, 2024)
name: GraphCSPNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: GraphCSPNet
      paper:
        lr: 0.001
        batch_size: 29
        max_epochs: 100
        validation: 0 # the authors keep the last epoch
        patience: null
