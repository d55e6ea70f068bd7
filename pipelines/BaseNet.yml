# BaseNet, without channel attention (Wimpff et al., 2024)
name: BaseNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: AttentionBaseNet
      model: {attention_mode: null}
      paper:
        lr: 0.001
        batch_size: 64
        max_epochs: 1000
        patience: null
