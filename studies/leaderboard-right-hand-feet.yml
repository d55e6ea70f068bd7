# MOABB's leaderboard, right hand against feet: nine datasets, by ROC AUC
# For a copy to edit: mieeg-bench list leaderboard-right-hand-feet > mine.yml
datasets: # keep those that you want: each is downloaded on first use
  - BNCI2014_001
  - BNCI2014_002
  - BNCI2015_001
  - BNCI2015_004
  - AlexMI
  - PhysionetMI
  - Schirrmeister2017
  - Weibo2014
  - Zhou2016
evaluation: {name: WithinSession, folds: 5, split: shuffled}
trials:
  classes: [right_hand, feet]
  band: [8, 32]
  filter: iir
  sfreq: null # each dataset's own
pipelines: # add your network
  - TangentSpace
  - EEGNet
