# What the imagery classes of MOABB 1.7.2 lack or get wrong.
#
# `facts` are those of core/facts.py. `corrections` has attributes to `set` on a copy of the
# dataset, `where` it still has MOABB's wrong values. `rename` gives standard channel names, and
# `montage` is MNE's name for a numbered cap. `caps` has the first and last subject with each cap.
# `caution` is a warning for every run.
#
# `source` says where each statement comes from. `quotes` are passages of the module that defines
# the class, and a test fails when the installed module no longer has them. Where a source says
# nothing else, the loader returns whole recordings, and its interval covers the whole task.

AguileraRodriguez2025:
  facts: {order: time}
  source: The loader reads whole recordings. Its metadata give 9.8 s of imagery, and it marks 2 s.
  quotes: [imagery_duration_s=9.8]

AlexMI:
  facts: &whole {order: time, continuous: true}
  source: The docstring gives trials of 3 s.
  quotes: [The duration of each trial is 3 second]

BCIComp2020UpperLimb:
  facts: {one_sided: true}
  source: The loader joins a competition's epochs, whose order it does not state. All are of one arm.
  quotes: [build_raw_from_epochs, single right arm]

BNCI2003_004:
  facts: {order: time}
  rename: {
    FAF5: AFF5h, FAF1: AFF1h, FAF2: AFF2h, FAF6: AFF6h, FFC7: FFT7h, FFC8: FFT8h, CFC7: FTT7h,
    CFC5: FCC5h, CFC3: FCC3h, CFC1: FCC1h, CFC2: FCC2h, CFC4: FCC4h, CFC6: FCC6h, CFC8: FTT8h,
    CCP7: TTP7h, CCP8: TTP8h, PCP7: TPP7h, PCP5: CPP5h, PCP3: CPP3h, PCP1: CPP1h, PCP2: CPP2h,
    PCP4: CPP4h, PCP6: CPP6h, PCP8: TPP8h, OPO1: POO1, OPO2: POO2,
  }
  source: >-
    The names are those by which the loader places the electrodes. Only the competition's training
    trials have labels, so the others are unmarked.
  quotes: [_IVA2003_LEGACY_TO_1005, 0train]

BNCI2014_001:
  facts: *whole
  source: The docstring has the cue at 2 s, and imagery until 6 s.
  quotes: [disappeared from the screen at t = 6 s]

BNCI2014_002:
  facts: *whole
  source: The docstring has the cue at 3 s, and imagery until 8 s.
  quotes: [until the cross disappeared at 8 s]

BNCI2014_004:
  facts: *whole
  source: The loader converts whole runs.
  quotes: [_convert_mi]

BNCI2015_001:
  facts: *whole
  source: The loader converts whole runs.
  quotes: [_convert_mi]

BNCI2015_004:
  facts: *whole
  corrections:
    - where: {event_id: {math: 1, letter: 2, rotation: 3, count: 4, baseline: 5}}
      set: {event_id: {word_association: 1, subtraction: 2, navigation: 3, right_hand: 4, feet: 5}}
    - where: {interval: [0, 4]}
      set: {interval: [3, 10]}
  source: >-
    Its metadata list these five tasks in this order, and 7 s of imagery in a trial of 11 s. The
    marker is the trial's start, 3 s before the cue.
  quotes:
    - '"word_association", "mental_subtraction", "spatial_navigation", "right_hand", "feet"'
    - imagery_duration_s=7.0
    - trial_duration=11.0

BNCI2019_001:
  facts: &one_arm {order: time, continuous: true, one_sided: true}
  source: The classes are attempted movements of one arm, for 3 s.
  quotes: [imagery_duration_s=3.0, palmar_grasp]

BNCI2020_001:
  facts: &one_arm_in_part {order: time, one_sided: true}
  caps: [[1, 15], [16, 30], [31, 45]]
  source: >-
    The marker is the onset of a self-paced grasp with one hand. The docstring gives a gel, a water
    and a dry cap, each for 15 subjects.
  quotes: [Movement onset for palmar grasp, "16-30: Water-based", 58 EEG, 32 EEG]

BNCI2022_001:
  facts: {order: time}
  source: Only the start of each trajectory is an event.
  quotes: [trajectory_start]

BNCI2024_001:
  facts: *one_arm_in_part
  source: Letters are written with one hand. The metadata give 4 s, and the loader marks 3 s.
  quotes: [imagery_duration_s=4.0, letter_a]

BNCI2025_001:
  facts: *one_arm_in_part
  source: Left and right are directions in which one arm reaches, for a time that varies.
  quotes: [left_slow_near]

BNCI2025_002:
  facts: *one_arm_in_part
  caution: From a file's `MARKERS`, MOABB reads only the class snakerun.
  source: One arm follows a trajectory. The loader knows one marker code.
  quotes: [dominant arm is strapped, '1000: "snakerun"']

Beetl2021_A:
  source: The loader lays a competition's epochs end to end.
  quotes: [np.hstack(data)]

Beetl2021_B:
  caution: Its people are also in Weibo2014, under other numbers. Do not train on one to test the other.
  source: The loader lays a competition's epochs end to end. The metadata name their origin.
  quotes: [np.hstack(train_data, Data from Weibo2014]

Brandl2020:
  source: The loader makes one run of each distraction, and marks only that distraction's trials in it.
  quotes: [split_by_condition]

Chang2025:
  facts: *whole
  source: The docstring gives a task of 4 s.
  quotes: [4 s task]

Cho2017:
  facts: {order: by_class}
  source: The loader joins all epochs of the left hand, and then all of the right.
  quotes: [eeg_data_l, eeg_data_r]

Dreyer2023:
  facts: {order: time, continuous: true, people: [Dreyer2023]}
  caution: &dreyer >-
    Subjects 82 to 87 also took part as some of 1 to 81, and MOABB does not say as whom. Leave them
    out to test new people.
  source: It joins A, B and C under their own numbers. The docstring of C says who took part.
  quotes: ["range(1, 88)", who participated in datasets A or B]

Dreyer2023A:
  facts: {order: time, continuous: true, people: [Dreyer2023A, Dreyer2023]}
  source: These are subjects 1 to 60 of Dreyer2023.
  quotes: ["range(1, 61)"]

Dreyer2023B:
  facts: {order: time, continuous: true, people: [Dreyer2023B, Dreyer2023]}
  source: These are subjects 61 to 81 of Dreyer2023.
  quotes: ["range(61, 82)"]

Dreyer2023C:
  facts: {order: time, continuous: true, people: [Dreyer2023C, Dreyer2023]}
  caution: *dreyer
  source: These are subjects 82 to 87 of Dreyer2023.
  quotes: ["range(82, 88)"]

Forenzo2023:
  facts: {order: time}
  source: The docstring gives trials of 60 s, and the loader marks 4 s.
  quotes: [trials of 60 seconds each]

Gao2026:
  facts: {continuous: true}
  source: The loader orders the runs by task, and each task has its own classes.
  quotes: [enumerate(_LOCAL_TO_GLOBAL.items()), 4 s imagery]

GrosseWentrup2009:
  facts: *whole
  source: The docstring gives imagery for 7 s. MOABB has only numbers for the electrodes.
  quotes: [After another 7 s]

GuttmannFlury2025_ME:
  facts: {order: time, continuous: true, people: [GuttmannFlury2025_ME, GuttmannFlury2025_MI]}
  source: Both classes load tasks of the same subjects.
  quotes: [_get_single_subject_data = GuttmannFlury2025_MI._get_single_subject_data]

GuttmannFlury2025_MI:
  facts: {order: time, continuous: true, people: [GuttmannFlury2025_MI, GuttmannFlury2025_ME]}
  source: Both classes load tasks of the same subjects.
  quotes: [4 s imagery/execution]

HefmiIch2025:
  facts: {cue_lead: 2}
  source: The loader joins epochs, whose order it does not state. The imagery follows a cue of 2 s.
  quotes: [build_raw_from_epochs, 2 s cue + 10 s MI]

Jeong2020:
  facts: {continuous: true, one_sided: true}
  source: >-
    All tasks are of one arm. The loader orders the runs by task, and each task has its own classes.
  quotes: [single upper extremity, '"reaching", "multigrasp", "twist"']

Kaneshiro2015:
  montage: GSN-HydroCel-128
  source: The loader joins epochs, whose order it does not state, and sets this montage.
  quotes: [X_3D]

Kaya2018:
  facts: *whole
  corrections:
    - {where: {n_sessions: 1}, set: {n_sessions: 3}}
  source: The loader makes a session of each file, and a subject has up to three.
  quotes: [CLA-SubjectB-151019, CLA-SubjectB-151020, CLA-SubjectB-151215]

Kumar2024:
  facts: {order: time}
  source: The docstring gives imagery for up to 7 s, and the loader marks 5 s.
  quotes: [up to 5 s (offline) or 7 s (online)]

Lee2019_MI:
  facts: *whole
  source: The docstring gives imagery for 4 s.
  quotes: [with the appropriate hand for 4 s]

Liu2024:
  facts: {order: time, cue_lead: 2}
  source: A file holds 40 trials of 8 s end to end, each with an instruction before the imagery.
  quotes: [each trial took 8 seconds, cue_duration_s=2.0]

Liu2025:
  facts: {order: time, continuous: true, people: [Liu2025, LowerLimbMI]}
  source: LowerLimbMI reads the same files. The loader types no channel, so names show the eyes and heart.
  quotes: [read_raw_brainvision, 5 s MI/idle]

Ma2020:
  facts: *one_arm
  source: Both tasks are of the right arm.
  quotes: [right upper limb]

Nguyen2017_L: &nguyen
  facts: {order: by_class, epochs_per_trial: 3}
  source: The loader goes through the classes, and cuts three overlapping epochs from each trial.
  quotes: [for cls_idx in range(n_classes), split into three overlapping]
Nguyen2017_S: *nguyen
Nguyen2017_SL: *nguyen
Nguyen2017_V: *nguyen

Nieto2022:
  facts: {order: time, continuous: true, one_sided: true, cue_lead: 1}
  montage: biosemi128
  source: Left and right are words. The marker is the cue, and the interval starts 1 s after it.
  quotes: [inner/left, "interval=[1.0, 3.5]"]

Ofner2017:
  facts: *one_arm
  corrections:
    - where: {imagined: true, executed: true, _selected_sessions: null}
      set: {executed: false, n_sessions: 1, _selected_sessions: [1imagination]}
  source: By default the loader adds a session of executed movement. All tasks are of the right arm.
  quotes: [executed=True, '(1, "imagination")']

PhysionetMI:
  facts: {order: time, people: [PhysioNet]}
  source: >-
    A task lasts 4 s, and the loader marks 3 s. PhysionetLeftRight and PhysionetFistsFeet mark it
    in full. The runs of each task are in time order.
  quotes: ["interval=[0, 3]"]

Pressel2016:
  source: The loader joins epochs, whose order it does not state.
  quotes: [build_raw_from_epochs]

Rozado2015:
  facts: *whole
  source: The docstring gives imagery for 6 s.
  quotes: ["0-6 s: motor imagery"]

Schirrmeister2017:
  facts: *whole
  source: The docstring gives trials of 4 s.
  quotes: [displayed for 4 s each]

Shin2017A:
  facts: {order: time, continuous: true, cue_lead: 2, people: [Shin2017A, Shin2017B]}
  source: &shin Both classes read the same files. The task follows an instruction of 2 s.
  quotes: [class Shin2017A(BaseShin2017), 2 s of a visual introduction]

Shin2017B:
  facts: {order: time, continuous: true, cue_lead: 2, people: [Shin2017B, Shin2017A]}
  source: *shin
  quotes: [class Shin2017B(BaseShin2017)]

Stieger2021:
  facts: {order: time}
  source: The loader joins trials, and marks none that is short or has an artefact.
  quotes: [td.artifact == 0, "td.triallength >= self.interval[1]"]

Tavakolan2017:
  facts: *one_arm_in_part
  montage: GSN-HydroCel-32
  source: All tasks are of the right arm, and the loader leaves the fourth unmarked.
  quotes: [right upper extremity, (Reach-Hold the Glass) is excluded]

TrianaGuzman2024:
  facts: *whole
  source: The docstring gives imagery for 4 s.
  quotes: [4 s motor imagery/idle]

Wairagkar2018:
  facts: {order: by_class}
  source: The loader joins the epochs of one condition after another.
  quotes: [for cond_idx in range(n_conditions)]

Wang2026:
  facts: {order: time}
  source: The loader joins each run's trials, and omits the short ones.
  quotes: [build_raw_from_epochs]

Weibo2014:
  source: The loader joins epochs, whose order it does not state.
  quotes: ['data["label"].ravel()']

Wu2020:
  facts: *whole
  source: The loader reads whole recordings.
  quotes: [read_raw_curry]

Yang2025:
  facts: {order: time, continuous: true, cue_lead: 1.5}
  source: The marker is the cue, and the interval starts 1.5 s after it.
  quotes: [1.5 s cue (video) + 4.0 s MI, "interval=[1.5, 5.5]"]

Yi2025:
  facts: *one_arm
  source: All tasks are of the joints of one arm.
  quotes: [upper-limb joints, 4 s MI]

Zhang2017:
  facts: *one_arm_in_part
  montage: GSN-HydroCel-32
  source: All tasks are of one arm. They last 4 to 6 s, and the loader marks 4 s.
  quotes: [dominant upper limb, 4-6 s cue display]

Zhou2016:
  facts: *whole
  source: The docstring gives imagery for 5 s.
  quotes: [lasting for 5 s]

Zhou2020:
  facts: *whole
  caps: [[13, 20], [1, 12]]
  source: The loader gives subjects 13 to 20 26 named electrodes, and the others 41 numbered ones.
  quotes: [if subject <= 12, _26CH_NAMES]

Zuo2025:
  facts: *whole
  source: The docstring gives imagery for 4 s.
  quotes: [4 s MI]
