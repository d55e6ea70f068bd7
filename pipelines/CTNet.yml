# CTNet: a convolutional transformer (Zhao et al., 2024)
# The width, the heads and the dropout are the authors'. braindecode's defaults make a network over
# five times as large. The authors count 25,684 weights, without the table of positions (100 × 16).
name: CTNet
paradigms: [ImageryTrials]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: CTNet
      model: {embed_dim: 16, num_heads: 2, cnn_drop_prob: 0.5}
      paper:
        lr: 0.001
        betas: [0.5, 0.999]
        batch_size: 72
        max_epochs: 1000
        patience: null
