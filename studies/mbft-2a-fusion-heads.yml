# MI-MBFT, Table I: 4, 8 or 10 heads in the fusion
datasets: [BNCI2014_001]
evaluation: {name: WithinSession, folds: 10, split: shuffled}
trials: {tmax: 4, band: [1, 40], filter: fir, sfreq: 250}
pipelines:
  - MBFT # 8 heads. The paper's 6 does not divide the width, 80
  - {name: MBFT with 4 fusion heads, base: MBFT, model: {fusion_heads: 4}}
  - {name: MBFT with 10 fusion heads, base: MBFT, model: {fusion_heads: 10}}
seeds: [2024]
# The paper has no validation set: all training trials train, and the last epoch is tested.
training: {recipe: paper, validation: 0}
