# An ensemble of Best and EEGNet. Use it as Best, and add `augment: mirror`
name: BestWithEEGNet
paradigms: [ImageryTrials]
pipeline:
  - name: TangentAndNetwork
    from: mieeg_bench.pipelines
    parameters:
      network: EEGNet
      model: {drop_prob: 0.5, final_layer_with_constraint: true}
      paper: {lr: 0.001, batch_size: 64, max_epochs: 500, patience: null} # EEGNet's
