# IFNet: two interacting frequency bands (Wang et al., 2023)
name: IFNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: IFNet
      lr: 0.001
      batch_size: 32
      max_epochs: 1000
      patience: 200
