# MI-MBFT, Table I: 1 to 6 encoder layers
datasets: [BNCI2014_001]
evaluation: {name: WithinSession, folds: 10, split: shuffled}
trials: {tmax: 4, band: [1, 40], filter: fir, sfreq: 250}
pipelines:
  - MBFT # depth 3
  - {name: MBFT with depth 1, base: MBFT, model: {depth: 1}}
  - {name: MBFT with depth 2, base: MBFT, model: {depth: 2}}
  - {name: MBFT with depth 4, base: MBFT, model: {depth: 4}}
  - {name: MBFT with depth 5, base: MBFT, model: {depth: 5}}
  - {name: MBFT with depth 6, base: MBFT, model: {depth: 6}}
seeds: [2024]
# The paper has no validation set: all training trials train, and the last epoch is tested.
training: {recipe: paper, validation: 0}
