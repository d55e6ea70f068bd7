# IFNet: two interacting frequency bands (Wang et al., 2023)
# AdamW, its learning rate and its weight decay are the authors'. Batch, epochs and patience are
# ours. braindecode lists 9,860 weights, which is the count for `stride_factor: 2` and not for its
# default, 8. The number of samples must be a multiple of that factor: for 750, set it to 6.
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
