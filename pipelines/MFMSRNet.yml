# MFMSRNet: a Riemannian network on phase locking in four bands
# The paper gives no training settings, so those under `paper` are our choice.
name: MFMSRNet
paradigms: [PhaseLocking]
pipeline:
  - name: NetworkClassifier
    from: mieeg_bench.pipelines
    parameters:
      network: MFMSRNet
      paper:
        lr: 0.001
        batch_size: 32
        max_epochs: 200
        patience: 20
