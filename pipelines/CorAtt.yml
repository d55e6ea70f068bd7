# CorAtt-MIX, as its authors' code computes it (Hu et al., 2025)
# The training settings are the authors' for BCI IV 2a, where their configuration does not select
# MIX. Their trials have 438 samples, and we do not know their rate or band.
name: CorAtt
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: CorAtt
      model: {form: released}
      paper:
        lr: 0.0005
        weight_decay: 0.1
        batch_size: 128
        max_epochs: 350
        validation: 0.125
        patience: null
        standardize: false
