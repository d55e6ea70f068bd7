# MOABB's leaderboard as published: each pipeline's mean and standard deviation in per cent, which
# is ROC AUC for two classes and accuracy for more. Nothing here is measured.
# The figures are © the authors of MOABB, under its BSD 3-Clause licence. They are from `results/` at
# commit 1d8a6382 of its repository, and belong to Chevallier and others (2024), "The largest
# EEG-based BCI reproducibility study for open science: the MOABB benchmark".

# MOABB's defaults, for its evaluation and for its datasets' parameters.
protocol: {split: shuffled, folds: 5, band: [8, 32], filter: iir}
parameters:
  {sessions: null, return_all_modalities: false, artifact_handling: ignore, imagined: true,
   train_run: true, test_run: null, resting_state: false, motor_imagery: true, mental_arithmetic: false}

# By a dataset's code, and then by its classes in alphabetical order.
datasets:
  AlexandreMotorImagery:
    protocol: {n_subjects: 8, channels: 16, sfreq: 512, last_sample: 3}
    feet right_hand:
      figures: {
        ACM+TS+SVM: [86.56, 12.26], TS+LR: [83.75, 17.47], TS+SVM: [82.66, 18.16],
        TS+EL: [81.41, 21.36], FilterBank+SVM: [80.78, 18.86], FgMDM: [79.84, 17.80],
        CSP+SVM: [78.59, 20.14], CSP+LDA: [77.19, 17.58], DLCSPauto+shLDA: [77.03, 18.93],
        MDM: [74.22, 21.19], EEGNet_8_2: [64.22, 16.01], ShallowConvNet: [64.22, 18.33],
        DeepConvNet: [61.88, 19.05], EEGTCNet: [61.09, 22.06], EEGNeX: [52.34, 14.81],
        EEGITNet: [47.50, 9.46],
      }
    feet rest right_hand:
      figures: {
        TS+EL: [69.79, 13.75], ACM+TS+SVM: [69.37, 15.07], TS+LR: [69.17, 14.79],
        TS+SVM: [67.92, 12.74], FgMDM: [65.63, 15.63], FilterBank+SVM: [65.00, 17.56],
        CSP+SVM: [62.92, 16.89], CSP+LDA: [61.04, 17.22], DLCSPauto+shLDA: [60.63, 17.91],
        MDM: [60.62, 13.69], ShallowConvNet: [50.00, 12.94], EEGNet_8_2: [43.96, 8.62],
        DeepConvNet: [37.71, 4.56], EEGNeX: [37.71, 9.64], EEGITNet: [36.04, 3.43],
        EEGTCNet: [34.17, 1.86],
      }
  BNCI2014-001:
    protocol: {n_subjects: 9, channels: 22, sfreq: 250, last_sample: 4}
    left_hand right_hand:
      figures: {
        ACM+TS+SVM: [91.71, 10.30], TS+LR: [87.41, 12.58], FgMDM: [86.53, 12.14],
        TS+SVM: [86.48, 13.58], TS+EL: [86.44, 13.20], ShallowConvNet: [86.17, 13.74],
        FilterBank+SVM: [84.44, 16.00], CSP+SVM: [83.07, 16.53], DLCSPauto+shLDA: [82.75, 16.69],
        CSP+LDA: [82.34, 17.26], DeepConvNet: [82.07, 15.52], MDM: [81.69, 14.94],
        TRCSP+LDA: [79.84, 16.28], LogVariance+LDA: [77.96, 15.09], EEGNet_8_2: [77.15, 19.33],
        LogVariance+SVM: [75.86, 16.45], EEGITNet: [75.27, 16.37], EEGTCNet: [67.46, 20.81],
        EEGNeX: [66.28, 13.22],
      }
    feet right_hand:
      figures: {
        ACM+TS+SVM: [97.32, 3.35], TS+EL: [94.45, 6.74], TS+LR: [94.45, 7.06],
        TS+SVM: [94.01, 7.60], FilterBank+SVM: [93.55, 6.29], FgMDM: [93.52, 8.18],
        ShallowConvNet: [93.00, 8.05], DLCSPauto+shLDA: [91.54, 10.37], CSP+LDA: [91.52, 10.39],
        CSP+SVM: [91.04, 10.35], MDM: [89.13, 10.38], EEGNet_8_2: [88.55, 14.92],
        DeepConvNet: [88.27, 12.19], EEGITNet: [75.98, 13.09], EEGTCNet: [75.21, 18.53],
        EEGNeX: [64.36, 13.49],
      }
    feet left_hand right_hand tongue:
      figures: {
        ACM+TS+SVM: [77.82, 12.23], ShallowConvNet: [72.47, 16.50], TS+EL: [72.38, 14.85],
        TS+LR: [71.97, 15.46], TS+SVM: [70.76, 15.08], FgMDM: [70.14, 15.13],
        CSP+SVM: [66.88, 15.22], FilterBank+SVM: [66.53, 12.05], DLCSPauto+shLDA: [66.31, 15.36],
        CSP+LDA: [65.99, 15.47], MDM: [61.60, 14.20], EEGNet_8_2: [60.46, 20.20],
        EEGNeX: [45.62, 15.29], EEGTCNet: [41.65, 13.73], EEGITNet: [35.55, 6.35],
        DeepConvNet: [35.29, 8.26],
      }
  BNCI2014-002:
    protocol: {n_subjects: 14, channels: 15, sfreq: 512, last_sample: 5}
    feet right_hand:
      figures: {
        ACM+TS+SVM: [88.60, 10.71], ShallowConvNet: [87.60, 12.05], DeepConvNet: [87.56, 11.25],
        TS+SVM: [86.19, 11.50], TS+EL: [85.98, 11.38], TS+LR: [85.86, 11.01], FgMDM: [84.77, 11.26],
        EEGNet_8_2: [83.93, 16.31], CSP+SVM: [81.21, 15.30], CSP+LDA: [80.98, 14.79],
        DLCSPauto+shLDA: [80.45, 15.52], FilterBank+SVM: [80.39, 16.83], MDM: [77.48, 14.11],
        EEGTCNet: [73.92, 19.02], EEGITNet: [70.90, 17.50], EEGNeX: [69.95, 20.12],
      }
  BNCI2014-004:
    protocol: {n_subjects: 9, channels: 3, sfreq: 250, last_sample: 4.5}
    left_hand right_hand:
      figures: {
        ACM+TS+SVM: [82.67, 15.33], FilterBank+SVM: [80.39, 16.05], CSP+LDA: [80.10, 14.93],
        TS+LR: [80.09, 15.01], DLCSPauto+shLDA: [79.87, 15.11], TRCSP+LDA: [79.78, 15.22],
        TS+EL: [79.75, 15.44], TS+SVM: [79.41, 15.26], FgMDM: [79.28, 15.25],
        CSP+SVM: [79.27, 15.68], LogVariance+LDA: [78.51, 15.25], LogVariance+SVM: [78.30, 15.18],
        MDM: [77.66, 15.78], DeepConvNet: [72.36, 18.53], ShallowConvNet: [72.36, 18.05],
        EEGTCNet: [69.70, 19.55], EEGNet_8_2: [69.50, 19.50], EEGNeX: [66.53, 17.10],
        EEGITNet: [65.10, 15.32],
      }
  BNCI2015-001:
    protocol: {n_subjects: 12, channels: 13, sfreq: 512, last_sample: 5}
    feet right_hand:
      figures: {
        ACM+TS+SVM: [93.01, 8.09], FilterBank+SVM: [91.57, 7.66], ShallowConvNet: [91.41, 10.88],
        TS+EL: [91.19, 8.49], TS+LR: [91.09, 8.71], TS+SVM: [90.81, 8.95],
        EEGNet_8_2: [90.43, 11.75], FgMDM: [90.18, 9.77], CSP+SVM: [89.19, 10.08],
        DLCSPauto+shLDA: [88.87, 10.42], CSP+LDA: [88.52, 10.75], DeepConvNet: [88.12, 13.19],
        MDM: [86.20, 12.99], EEGTCNet: [77.21, 18.55], EEGNeX: [72.34, 19.83],
        EEGITNet: [71.95, 16.76],
      }
  BNCI2015-004:
    protocol: {n_subjects: 9, channels: 30, sfreq: 256, last_sample: 7}
    feet right_hand:
      caveat: >-
        MOABB 1.7.2 gives this dataset another window and other class names, which are corrected
        here. The leaderboard does not state its own.
      figures: {
        ACM+TS+SVM: [62.60, 14.62], TS+SVM: [62.55, 15.30], TS+LR: [61.01, 14.22],
        TS+EL: [58.70, 13.37], FgMDM: [58.31, 12.63], ShallowConvNet: [57.23, 12.36],
        DeepConvNet: [57.08, 12.29], EEGNet_8_2: [54.20, 8.20], CSP+LDA: [54.02, 11.33],
        DLCSPauto+shLDA: [53.02, 10.75], EEGNeX: [53.02, 9.69], FilterBank+SVM: [52.51, 9.82],
        CSP+SVM: [52.08, 11.05], EEGITNet: [51.41, 6.40], EEGTCNet: [51.22, 5.84],
        MDM: [48.45, 9.62],
      }
  Cho2017:
    protocol: {n_subjects: 52, channels: 64, sfreq: 512, last_sample: 3}
    left_hand right_hand:
      figures: {
        TS+EL: [76.23, 14.21], TS+LR: [75.01, 13.71], TS+SVM: [74.62, 14.19],
        ShallowConvNet: [73.84, 14.95], ACM+TS+SVM: [73.56, 14.54], FgMDM: [72.90, 12.70],
        CSP+SVM: [71.92, 14.25], TRCSP+LDA: [71.85, 13.84], DeepConvNet: [71.67, 12.91],
        CSP+LDA: [71.38, 14.54], DLCSPauto+shLDA: [71.16, 14.53], FilterBank+SVM: [67.91, 15.63],
        EEGNet_8_2: [66.79, 16.34], LogVariance+SVM: [65.46, 11.71],
        LogVariance+LDA: [64.49, 10.08], MDM: [63.39, 13.69], EEGTCNet: [58.34, 12.63],
        EEGITNet: [57.20, 12.21], EEGNeX: [53.28, 10.60],
      }
  GrosseWentrup2009:
    protocol: {n_subjects: 10, channels: 128, sfreq: 500, last_sample: 7}
    left_hand right_hand:
      figures: {
        TS+EL: [89.25, 12.00], TS+SVM: [88.08, 13.58], TS+LR: [87.60, 13.20], FgMDM: [87.02, 13.20],
        ACM+TS+SVM: [86.60, 15.12], ShallowConvNet: [86.53, 13.00], EEGNet_8_2: [83.02, 18.08],
        DeepConvNet: [82.38, 15.39], LogVariance+SVM: [81.73, 12.40],
        FilterBank+SVM: [79.65, 18.63], LogVariance+LDA: [78.71, 11.69], TRCSP+LDA: [78.29, 16.66],
        CSP+SVM: [77.81, 21.27], CSP+LDA: [76.44, 20.95], DLCSPauto+shLDA: [76.40, 20.83],
        EEGITNet: [72.19, 14.71], EEGTCNet: [68.45, 16.27], MDM: [64.29, 8.04],
        EEGNeX: [57.00, 7.52],
      }
  Lee2019-MI:
    protocol: {n_subjects: 54, channels: 62, sfreq: 1000, last_sample: 4}
    left_hand right_hand:
      figures: {
        TS+EL: [84.74, 13.19], TS+SVM: [83.57, 14.08], TS+LR: [83.09, 13.46],
        ACM+TS+SVM: [83.05, 13.97], FgMDM: [81.34, 13.93], CSP+SVM: [77.27, 16.73],
        CSP+LDA: [76.88, 17.41], DLCSPauto+shLDA: [76.69, 17.23], TRCSP+LDA: [76.26, 15.41],
        ShallowConvNet: [75.83, 15.04], FilterBank+SVM: [75.07, 16.97],
        LogVariance+SVM: [73.83, 13.85], DeepConvNet: [70.65, 15.76], MDM: [70.23, 13.87],
        LogVariance+LDA: [66.21, 12.06], EEGNet_8_2: [65.67, 16.43], EEGITNet: [59.17, 11.72],
        EEGTCNet: [55.68, 12.75], EEGNeX: [55.12, 10.05],
      }
  PhysionetMotorImagery: &physionet
    protocol: {n_subjects: 109, channels: 64, sfreq: 160, last_sample: 3}
    left_hand right_hand:
      caveat: >-
        The cue is a target at the left or right, so a part of every score may be the response to
        it. A sweep over trials.tmin shows how much.
      figures: {
        FgMDM: [68.46, 19.06], TS+SVM: [68.18, 19.92], TS+EL: [67.91, 20.03], TS+LR: [67.28, 19.19],
        TRCSP+LDA: [67.24, 17.23], CSP+LDA: [65.75, 17.37], CSP+SVM: [65.71, 17.90],
        ShallowConvNet: [65.19, 15.80], DLCSPauto+shLDA: [65.07, 17.68], ACM+TS+SVM: [63.55, 21.24],
        LogVariance+SVM: [62.35, 16.87], LogVariance+LDA: [61.94, 14.41],
        DeepConvNet: [59.57, 16.77], EEGNet_8_2: [59.55, 15.95], FilterBank+SVM: [58.45, 13.93],
        EEGTCNet: [55.90, 12.74], MDM: [54.76, 16.79], EEGITNet: [52.71, 11.11],
        EEGNeX: [51.20, 10.63],
      }
    feet right_hand:
      caveat: >-
        The two classes come from different runs, so a part of every score may be what differs
        between runs.
      figures: {
        TS+SVM: [94.27, 7.19], TS+EL: [94.09, 7.17], ACM+TS+SVM: [93.33, 8.46],
        TS+LR: [93.15, 7.40], FgMDM: [89.67, 10.65], CSP+SVM: [88.04, 12.57],
        DLCSPauto+shLDA: [86.81, 13.34], CSP+LDA: [86.41, 13.96], FilterBank+SVM: [83.97, 12.43],
        MDM: [81.78, 11.64], ShallowConvNet: [74.75, 14.98], EEGNet_8_2: [73.78, 15.59],
        DeepConvNet: [71.49, 15.88], EEGTCNet: [57.03, 13.25], EEGITNet: [54.69, 11.97],
        EEGNeX: [51.77, 12.06],
      }
    feet hands left_hand rest right_hand:
      caveat: >-
        The leaderboard does not list its classes. MOABB's paradigm takes these five, and its table
        of datasets counts four.
      figures: {
        TS+EL: [59.93, 14.07], TS+LR: [58.55, 14.06], TS+SVM: [58.46, 15.15],
        ACM+TS+SVM: [55.44, 14.87], FgMDM: [55.04, 14.17], CSP+SVM: [48.52, 14.62],
        CSP+LDA: [47.73, 14.35], DLCSPauto+shLDA: [46.85, 14.65], FilterBank+SVM: [45.49, 12.54],
        MDM: [42.96, 12.98], ShallowConvNet: [41.87, 12.50], EEGNet_8_2: [29.04, 7.03],
        DeepConvNet: [27.68, 3.91], EEGNeX: [26.69, 5.64], EEGITNet: [26.15, 4.95],
        EEGTCNet: [25.79, 3.85],
      }
  PhysionetLeftRight: *physionet
  Schirrmeister2017:
    protocol: {n_subjects: 14, channels: 128, sfreq: 500, last_sample: 4}
    left_hand right_hand:
      figures: {
        TS+EL: [88.65, 12.98], TS+SVM: [87.64, 13.48], TS+LR: [87.22, 13.83], FgMDM: [86.71, 13.79],
        ACM+TS+SVM: [85.82, 13.98], ShallowConvNet: [84.82, 15.29], FilterBank+SVM: [81.44, 17.89],
        DeepConvNet: [81.23, 17.39], EEGNet_8_2: [80.20, 18.13], LogVariance+SVM: [79.42, 13.66],
        CSP+SVM: [79.24, 20.07], TRCSP+LDA: [79.14, 15.91], LogVariance+LDA: [78.44, 13.76],
        CSP+LDA: [77.23, 18.43], DLCSPauto+shLDA: [77.02, 18.48], EEGTCNet: [75.62, 22.33],
        EEGITNet: [74.66, 20.52], EEGNeX: [68.58, 19.37], MDM: [61.53, 16.41],
      }
    feet right_hand:
      figures: {
        TS+SVM: [98.72, 2.92], ACM+TS+SVM: [98.67, 3.06], TS+LR: [98.60, 3.08],
        TS+EL: [98.56, 3.01], FgMDM: [98.48, 3.45], ShallowConvNet: [98.06, 4.35],
        CSP+SVM: [97.50, 4.90], FilterBank+SVM: [97.40, 4.18], EEGTCNet: [97.15, 7.70],
        CSP+LDA: [97.02, 5.17], DLCSPauto+shLDA: [96.95, 5.22], EEGNet_8_2: [96.50, 8.07],
        EEGITNet: [96.04, 8.62], DeepConvNet: [95.90, 7.14], EEGNeX: [89.49, 16.91],
        MDM: [84.67, 13.13],
      }
    feet left_hand rest right_hand:
      figures: {
        TS+EL: [85.53, 9.40], ShallowConvNet: [85.13, 9.57], TS+LR: [84.60, 9.28],
        TS+SVM: [84.41, 9.56], FgMDM: [82.97, 10.08], ACM+TS+SVM: [82.50, 10.20],
        EEGNet_8_2: [76.99, 13.05], FilterBank+SVM: [75.94, 8.59], CSP+SVM: [75.89, 10.55],
        CSP+LDA: [72.97, 10.42], DLCSPauto+shLDA: [72.82, 10.44], EEGTCNet: [71.11, 11.96],
        EEGITNet: [70.44, 14.68], EEGNeX: [67.56, 14.15], DeepConvNet: [56.78, 18.11],
        MDM: [52.03, 10.11],
      }
  Shin2017A:
    protocol: {n_subjects: 29, channels: 30, sfreq: 200, last_sample: 10}
    left_hand right_hand:
      figures: {
        CSP+LDA: [72.30, 21.79], FgMDM: [70.86, 23.36], DLCSPauto+shLDA: [70.34, 23.30],
        CSP+SVM: [70.11, 22.19], TS+LR: [69.31, 23.06], ACM+TS+SVM: [68.97, 23.45],
        TS+EL: [68.68, 23.64], TS+SVM: [68.45, 24.25], TRCSP+LDA: [67.30, 23.19],
        FilterBank+SVM: [65.63, 21.64], MDM: [62.99, 21.25], LogVariance+LDA: [61.78, 22.77],
        LogVariance+SVM: [61.38, 22.68], ShallowConvNet: [60.80, 19.27], EEGNet_8_2: [57.99, 17.28],
        DeepConvNet: [56.03, 19.18], EEGITNet: [52.18, 16.78], EEGTCNet: [51.26, 16.77],
        EEGNeX: [49.02, 17.58],
      }
  Weibo2014:
    protocol: {n_subjects: 10, channels: 60, sfreq: 200, last_sample: 4}
    left_hand right_hand:
      figures: {
        TS+EL: [85.29, 12.10], ACM+TS+SVM: [84.78, 13.33], TS+SVM: [83.72, 14.28],
        TS+LR: [83.62, 13.88], CSP+LDA: [80.72, 15.29], DLCSPauto+shLDA: [80.16, 15.23],
        CSP+SVM: [79.84, 15.86], TRCSP+LDA: [79.33, 14.43], ShallowConvNet: [79.10, 12.63],
        FgMDM: [78.41, 14.85], FilterBank+SVM: [76.81, 18.88], LogVariance+SVM: [74.85, 11.33],
        LogVariance+LDA: [74.13, 10.40], DeepConvNet: [73.64, 15.78], EEGNet_8_2: [66.46, 21.78],
        EEGTCNet: [63.16, 18.32], EEGITNet: [59.35, 14.06], MDM: [58.80, 16.13],
        EEGNeX: [57.97, 15.65],
      }
    feet right_hand:
      figures: {
        ACM+TS+SVM: [93.25, 4.12], TS+EL: [92.32, 3.98], TS+SVM: [91.84, 4.25],
        TS+LR: [91.53, 4.53], ShallowConvNet: [88.70, 5.60], CSP+SVM: [88.64, 5.90],
        CSP+LDA: [88.59, 6.36], FgMDM: [88.56, 4.63], DLCSPauto+shLDA: [88.48, 6.53],
        FilterBank+SVM: [88.27, 7.91], DeepConvNet: [79.29, 12.63], EEGNet_8_2: [78.15, 14.46],
        MDM: [65.18, 9.75], EEGITNet: [62.54, 12.32], EEGTCNet: [62.37, 12.42],
        EEGNeX: [60.18, 11.70],
      }
    feet hands left_hand left_hand_right_foot rest right_hand right_hand_left_foot:
      figures: {
        ACM+TS+SVM: [63.89, 11.01], TS+EL: [63.84, 8.77], TS+LR: [62.76, 8.39],
        TS+SVM: [61.47, 9.62], FgMDM: [56.94, 9.26], ShallowConvNet: [48.94, 10.36],
        FilterBank+SVM: [45.21, 10.05], CSP+SVM: [44.08, 11.95], CSP+LDA: [39.45, 11.87],
        DLCSPauto+shLDA: [38.84, 11.97], EEGNet_8_2: [35.35, 14.05], MDM: [33.41, 8.67],
        EEGNeX: [30.22, 11.02], EEGITNet: [25.78, 8.00], DeepConvNet: [24.17, 9.80],
        EEGTCNet: [17.95, 3.88],
      }
  Zhou2016:
    protocol: {n_subjects: 4, channels: 14, sfreq: 250, last_sample: 5}
    left_hand right_hand:
      figures: {
        ShallowConvNet: [95.65, 5.55], ACM+TS+SVM: [95.03, 4.76], EEGNet_8_2: [94.84, 2.83],
        DeepConvNet: [94.42, 6.21], TS+EL: [94.35, 6.04], TS+LR: [94.16, 6.33],
        TRCSP+LDA: [93.53, 6.38], TS+SVM: [93.37, 6.30], CSP+LDA: [93.15, 6.88],
        CSP+SVM: [92.96, 7.86], FilterBank+SVM: [92.64, 5.01], DLCSPauto+shLDA: [92.56, 7.21],
        FgMDM: [92.54, 6.67], MDM: [90.70, 7.11], LogVariance+SVM: [88.47, 8.50],
        LogVariance+LDA: [88.39, 8.57], EEGTCNet: [82.24, 9.40], EEGITNet: [69.41, 14.66],
        EEGNeX: [61.56, 14.60],
      }
    feet right_hand:
      figures: {
        ACM+TS+SVM: [97.18, 3.00], ShallowConvNet: [97.06, 1.86], TS+LR: [96.76, 2.58],
        TS+EL: [96.59, 2.82], TS+SVM: [96.11, 2.99], FgMDM: [96.04, 2.67],
        DeepConvNet: [95.92, 3.66], CSP+LDA: [95.20, 3.17], CSP+SVM: [94.95, 3.53],
        FilterBank+SVM: [94.63, 3.94], EEGNet_8_2: [94.58, 3.21], DLCSPauto+shLDA: [94.43, 3.41],
        MDM: [92.21, 4.31], EEGTCNet: [85.46, 16.42], EEGITNet: [80.40, 17.12],
        EEGNeX: [64.80, 16.64],
      }
    feet left_hand right_hand:
      figures: {
        ACM+TS+SVM: [85.25, 4.06], ShallowConvNet: [85.02, 3.78], TS+LR: [84.88, 4.63],
        TS+EL: [84.54, 4.93], TS+SVM: [83.66, 4.55], EEGNet_8_2: [83.34, 3.58],
        CSP+SVM: [83.08, 5.33], FgMDM: [83.07, 4.96], CSP+LDA: [82.96, 5.20],
        DLCSPauto+shLDA: [82.06, 5.57], FilterBank+SVM: [81.99, 4.65], MDM: [76.05, 7.10],
        EEGNeX: [56.42, 11.29], DeepConvNet: [55.69, 5.61], EEGITNet: [50.68, 16.27],
        EEGTCNet: [37.19, 2.57],
      }
