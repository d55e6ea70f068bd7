# IFNet: two interacting frequency bands (Wang et al., 2023)
name: IFNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: IFNet
      paper:
        solver: adamw
        lr: 0.000244140625 # 2⁻¹²
        weight_decay: 0.01
        batch_size: 32
        max_epochs: 1000
        patience: 200
