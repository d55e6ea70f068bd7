"""From a saved decoder to a checked ONNX file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np
import torch
from torch import Tensor

from mieeg_bench.core.progress import Reporter
from mieeg_bench.core.resources import one_quiet_thread
from mieeg_bench.decoder.card import Card
from mieeg_bench.decoder.predicting import Decoder, Markers, load_decoder
from mieeg_bench.decoder.sessions import Recording
from mieeg_bench.decoder.streaming import Members
from mieeg_bench.errors import InputError, blaming
from mieeg_bench.export.destination import check_can_export, write_file
from mieeg_bench.export.examples import Examples
from mieeg_bench.export.linear import (
    centred,
    margins,
    preprocessing_step,
    temporal_matrix,
    whitening_matrix,
)
from mieeg_bench.export.steps import check_steps, pipeline_step
from mieeg_bench.preprocessing.cleaning import mixing_matrix
from mieeg_bench.preprocessing.settings import is_causal
from mieeg_bench.training.prediction import decide, mixed, network_of, transformed

TOLERANCE = 1e-3


def export_decoder(
    model: str | Path,
    out: str | Path,
    for_recording: Recording | None = None,
    events: Markers = None,
    offset: float | None = None,
    bad_channels: str | Sequence[str] | None = None,
    unit: str | float | None = None,
    trusted: Sequence[str] = (),
    quiet: bool = False,
    **about_file: Any,
) -> Path:
    """Write a saved decoder as one ONNX file, from unfiltered microvolts to probabilities.

    `for_recording` sets the input's rate, and the whitening of a model that aligns. The other
    arguments are those of `load_decoder` and `predict`. The file is written only if its
    probabilities are within 1e-3 of the decoder's, and its path is returned.

    That is checked on up to 32 of the recording's last trials or windows, or else on seeded noise.
    Causal and online alignment are fixed as they stand at the recording's end. The input may keep
    its DC offsets. With `filter: iir` or `fir` it also reaches past the trial.
    """
    path, say = check_can_export(Path(model), Path(out)), Reporter(quiet).say
    decoder = load_decoder(model, trusted)
    with blaming(model):
        _check_exportable(decoder, for_recording is not None)
    with one_quiet_thread(), mne.use_log_level("error"):
        if for_recording is not None:
            examples = Examples.of_recording(
                decoder, for_recording, events, offset, bad_channels, say, unit, **about_file
            )
        elif events or any(value is not None for value in (offset, unit, *about_file.values())):
            raise InputError("These options describe a recording. Give it with --for.")
        else:
            examples = Examples.of_noise(decoder, bad_channels)
        with blaming(model):
            content, summary = _checked_file(decoder.card, _fixed(decoder, examples), examples)
    say(f"{summary} on {'noise' if for_recording is None else 'the recording'}.")
    return write_file(path, content)


def _check_exportable(decoder: Decoder, has_recording: bool) -> None:
    settings, network = decoder.card.preprocessing, network_of(decoder.pipeline)
    for _, pipeline in decoder.members:
        check_steps(pipeline)
    if settings.filter_bank:
        raise InputError("A filter bank cannot be exported. Export a pipeline of plain trials.")
    adapts = network is not None and network.test_access != "none"
    if network and adapts and hasattr(network.new_adaptation(), "after_trial"):
        raise InputError(
            "It learns after each trial, and an ONNX file keeps nothing from one call to the next. "
            "Train it with `adapt: none` or `adapt: batch_norm`."
        )
    if (settings.align or adapts) and not has_recording:
        raise InputError(
            f"It {'aligns' if settings.align else 'adapts to'} each session by its own signal. "
            "Give a recording of the person who will use the file, with --for RECORDING."
        )


def _fixed(decoder: Decoder, examples: Examples) -> Members:
    """Let each network that adapts to unlabelled trials do so now, once and for all."""
    for _, pipeline in decoder.members:
        if network := network_of(pipeline):
            trials = transformed(pipeline, examples.as_trials(examples.aligned))
            pipeline.steps[-1] = pipeline.steps[-1][0], network.adapted_to(trials)
    return decoder.members


def _checked_file(card: Card, members: Members, examples: Examples) -> tuple[bytes, str]:
    """Return the file's content, and in words what it takes and how well it agrees."""
    from mieeg_bench.export.graph import run, to_onnx  # which needs the extra

    info, names = examples.raw.info, card.preprocessing.channels or []
    rate, n_classes, aligned = info["sfreq"], len(card.classes), examples.aligned
    mixing = mixing_matrix(info, examples.settings)[list(map(info.ch_names.index, names))]
    is_used = mixing.any(0)
    spatial, temporal = mixing[:, is_used], temporal_matrix(card, rate)
    if method := card.preprocessing.align:
        trials = np.asarray(examples.trials)
        whitening = whitening_matrix(trials[-1], aligned[-1])
        spatial, temporal = whitening @ spatial, centred(temporal)
        if card.online or is_causal(method):  # the decoder gave earlier trials another whitening
            aligned = whitening @ centred(trials)
    channels = np.array(info.ch_names)[is_used].tolist()
    before = margins(examples.settings, rate)[0] - examples.first
    metadata = {"channels": channels, "classes": card.classes, "sfreq": rate}
    metadata["samples_before_cue"] = before
    if card.online:
        metadata["online"] = card.online.model_dump(exclude={"false_per_minute"})

    rows, eeg = examples.inputs(channels, len(temporal))
    checked = examples.as_trials(aligned[rows])
    _, expected = mixed([(share, decide(one, checked, n_classes)) for share, one in members])
    prepare = preprocessing_step(spatial, temporal)
    steps = [(share, pipeline_step(one, names, n_classes)) for share, one in members]

    def probabilities(window: Tensor) -> Tensor:
        trial = prepare(window)
        return torch.cat([share * step(trial) for share, step in steps]).sum(0).float()

    try:
        content = to_onnx(probabilities, eeg.shape[1:], metadata)
        difference = abs(run(content, eeg) - expected).max()
    except Exception as error:  # a network of the user's may do anything
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"ONNX cannot hold {card.training.pipeline}: {cause}") from error
    if not difference <= TOLERANCE:
        raise InputError(
            f"The file's probabilities would differ from the decoder's by {difference:.2g}, and "
            f"{TOLERANCE:g} is allowed, so none was written. Use `predict` or `replay` instead."
        )
    place = "its window" if card.online else "the cue"
    return content, (
        f"Input: {len(channels)} channels, {len(temporal)} samples at {rate:g} Hz, of which "
        f"{before} come before {place}.\nIt differs from the decoder by at most {difference:.1g}"
    )
