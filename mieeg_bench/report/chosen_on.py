"""What ships with choices that were made on people whom a study may test."""

from mieeg_bench.report.numbers import listed
from mieeg_bench.report.scores import Scores
from mieeg_bench.store import PipelineRecord

_SUBJECTS = {str(number) for number in range(1, 17)}  # of PhysioNet
_ON_IMAGERY = {
    "SymmetricTangentClassifier": "its method",
    "TangentAndNetwork": "its linear half and the pairing",
    "MFMSRNet": "its defaults",
    "MBFT": "its initial positions",
}


def chosen_on_tested(scores: Scores) -> list[str]:
    """Return a caution if PhysioNet's subjects 1 to 16 are among those tested."""
    runs = [run for run, dataset in scores.runs if dataset.name.startswith("Physionet")]
    if not runs or not (shared := _SUBJECTS & set(scores.subjects.index)):
        return []
    records = {record.name: record for run in runs for record in run.manifest.pipelines}
    chosen = [f"{name} ({part})" for name, own in records.items() if (part := _part_of(own))]
    sentences = []
    if chosen:
        sentences.append(
            f"Chosen on PhysioNet's subjects 1–16, of whom {len(shared)} are tested here, which "
            f"can flatter their scores: {listed(chosen)}."
        )
    if any(_arguments(own).get("recipe") == "common" for own in records.values()):
        sentences.append(
            "The networks' common recipe was chosen on PhysioNet's subjects 1–16, mostly on the "
            "runs in which they really moved."
        )
    return sentences


def _arguments(record: PipelineRecord) -> dict:
    return record.steps[-1].get("parameters", {})


def _part_of(record: PipelineRecord) -> str | None:
    kind, network = record.steps[-1]["name"], _arguments(record).get("network", "")
    return _ON_IMAGERY.get(kind) or _ON_IMAGERY.get(network)
