# MSCFormer (Zhao et al., 2025)
# The training settings are from the authors' notebook for BCI IV 2b, and are unconfirmed for 2a. On
# 2b they also use `pool_size: 52` and a weight decay of 0.001, and across subjects `drop_prob:
# 0.25`.
name: MSCFormer
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: MSCFormer
      paper:
        lr: 0.001
        betas: [0.5, 0.999]
        batch_size: 72
        max_epochs: 1000
        patience: null
