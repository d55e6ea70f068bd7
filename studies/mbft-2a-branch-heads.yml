# MI-MBFT, Table I: 1, 2, 5 or 10 heads in the branches
datasets: [BNCI2014_001]
evaluation: {name: WithinSession, folds: 10, split: shuffled}
trials: {tmax: 4, band: [1, 40], filter: fir, sfreq: 250}
pipelines:
  - MBFT # 5 heads
  - {name: MBFT with 1 branch head, base: MBFT, model: {branch_heads: 1}}
  - {name: MBFT with 2 branch heads, base: MBFT, model: {branch_heads: 2}}
  - {name: MBFT with 10 branch heads, base: MBFT, model: {branch_heads: 10}}
seeds: [2024]
# The paper has no validation set: all training trials train, and the last epoch is tested.
training: {recipe: paper, validation: 0}
