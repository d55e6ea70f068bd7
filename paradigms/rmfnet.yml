# The RMF-Net paper's trials: 4 s with no further filter
ImageryTrials: &trials
  fmin: null
  fmax: null
  tmax: 4
  resample: 250
RegionMVMD: *trials
PhaseLocking: *trials
