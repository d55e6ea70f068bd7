# RMF-Net: regional modes, fused across brain regions
name: RMFNet
paradigms: [RegionMVMD]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: RMFNet
      paper:
        lr: 0.0002
        weight_decay: 0.01
        batch_size: 32
        max_epochs: 2000
        min_epochs: 600
        patience: 150
