# TSMNet (Kobler et al., 2022). Its batch norm is refitted on each tested person's unlabelled trials
name: TSMNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: TSMNet
      adapt: batch_norm
