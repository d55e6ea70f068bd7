# MOABB's leaderboard, all classes of each dataset: six datasets, by accuracy
# For a copy to edit: mieeg-bench list leaderboard-all-classes > mine.yml
datasets: # keep those that you want: each is downloaded on first use
  - BNCI2014_001
  - AlexMI
  - PhysionetMI
  - Schirrmeister2017
  - Weibo2014
  - Zhou2016
evaluation: {name: WithinSession, folds: 5, split: shuffled}
trials:
  band: [8, 32]
  filter: iir
  sfreq: null # each dataset's own
pipelines: # add your network
  - TangentSpace
  - EEGNet
