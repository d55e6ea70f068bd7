# The MFMSRNet paper's trials: no filter before the network's own four bands
ImageryTrials: &trials
  fmin: null
  fmax: null
  resample: 250
RegionMVMD: *trials
PhaseLocking: *trials
