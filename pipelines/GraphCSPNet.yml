# Graph-CSPNet (Ju and Guan, 2024)
# On BCI IV 2a the authors take 1 to 5 s after the cue, at 250 Hz.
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
