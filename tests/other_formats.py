"""Writers for the formats that no library here writes. Values are (channels, times) in µV."""

import struct

import numpy as np
import pandas as pd


def write_xdf(path, *streams):
    """Each has `name`, `values` and `stamps`, and may have `rate`, `labels`, `type` and `offset`.

    `values` are an array (channels, times), or a list with a text or several for each sample.
    `offset` is what its clock lacks of the recorder's.
    """

    def chunk(tag, content):
        return struct.pack("<BQH", 8, len(content) + 2, tag) + content

    parts = [b"XDF:", chunk(1, b"<info><version>1.0</version></info>")]
    for number, stream in enumerate(streams, start=1):
        own, rate, stamps = struct.pack("<I", number), stream.get("rate", 0), stream["stamps"]
        channels = "".join(
            f"<channel><label>{label}</label><unit>microvolts</unit></channel>"
            for label in stream.get("labels", ())
        )
        if is_numeric := isinstance(stream["values"], np.ndarray):
            count = len(stream["values"])
            rows = [row.astype("<f4").tobytes() for row in stream["values"].T]
        else:
            texts = [[row] if isinstance(row, str) else row for row in stream["values"]]
            count = len(texts[0])
            rows = [
                b"".join(bytes([1, len(t.encode())]) + t.encode() for t in row) for row in texts
            ]
        kind = stream.get("type", "EEG" if rate and is_numeric else "Markers")
        header = (
            f"<info><name>{stream['name']}</name><type>{kind}</type>"
            f"<channel_count>{count}</channel_count><nominal_srate>{rate}</nominal_srate>"
            f"<channel_format>{'float32' if is_numeric else 'string'}</channel_format>"
            f"<desc><channels>{channels}</channels></desc></info>"
        )
        offset = stream.get("offset", 0)
        samples = b"".join(
            struct.pack("<Bd", 8, stamp - offset) + row
            for stamp, row in zip(stamps, rows, strict=True)
        )
        parts += [chunk(2, own + header.encode())]
        parts += [chunk(3, own + struct.pack("<BI", 4, len(rows)) + samples)]
        parts += [
            chunk(4, own + struct.pack("<dd", at - offset, offset))
            for at in np.linspace(stamps[0], stamps[-1], 5)
        ]
        parts += [chunk(6, own + b"<info><sample_count>0</sample_count></info>")]
    path.write_bytes(b"".join(parts))


def write_gdf(path, values, labels, sfreq, events):
    """Write version 1.25 with steps of 0.1 µV. `events` are pairs of a sample and a code."""
    n = len(labels)
    fixed = b"GDF 1.25".ljust(168) + b"2008010112000000" + struct.pack("<q", 256 * (n + 1))
    fixed += bytes(44) + struct.pack("<qIII", values.shape[1] // sfreq, 1, 1, n)
    each = b"".join(label.encode().ljust(16) for label in labels) + b" " * 80 * n
    each += b"uV".ljust(8) * n
    for kind, value in (("d", -3276.8), ("d", 3276.7), ("q", -32768), ("q", 32767)):
        each += struct.pack(f"<{kind}", value) * n
    each += b" " * 80 * n + struct.pack("<I", sfreq) * n + struct.pack("<I", 3) * n + bytes(32 * n)
    records = (10 * values).round().astype("<i2").reshape(n, -1, sfreq).transpose(1, 0, 2)
    samples, codes = np.array(events).T
    table = b"\1" + sfreq.to_bytes(3, "little") + struct.pack("<I", len(codes))
    table += (samples + 1).astype("<u4").tobytes() + codes.astype("<u2").tobytes()
    path.write_bytes(fixed + each + records.tobytes() + table)


def signal_table(values, names, sfreq, markers):
    """Return a frame with `Time`, a column for each channel, and `Marker`."""
    table = pd.DataFrame(values.T.round(3), columns=names)
    table.insert(0, "Time", np.arange(len(table)) / sfreq)
    return table.assign(Marker=pd.Series({round(onset * sfreq): text for onset, text in markers}))
