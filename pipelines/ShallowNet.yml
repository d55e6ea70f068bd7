# Shallow ConvNet (Schirrmeister et al., 2017)
name: ShallowNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: ShallowFBCSPNet
      paper:
        lr: 0.001
        batch_size: 60
        max_epochs: 800
        patience: 80
