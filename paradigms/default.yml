# 4–40 Hz, which keeps eye movement out
ImageryTrials: &trials
  fmin: 4
  fmax: 40
  resample: 250
RegionMVMD: *trials
PhaseLocking: *trials
