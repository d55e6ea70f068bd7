import pytest

from mieeg_bench.errors import InputError, blaming
from mieeg_bench.study import load_study
from mieeg_bench.study.datasets import resolve_datasets
from mieeg_bench.study.files import shipped
from mieeg_bench.study.pipelines import resolve_pipelines

KEYS = {"datasets": "[Simulated]", "evaluation": "CrossSubject", "pipelines": "[EEGNet]"}


def resolve(folder, encoding="utf-8", newline="\n", extra="", **keys):
    path = folder / "study.yml"
    text = "".join(f"{key}: {value}\n" for key, value in (KEYS | keys).items()) + extra
    path.write_text(text, encoding=encoding, newline=newline)
    study, _ = load_study(path)
    with blaming(path):
        return study, resolve_pipelines(study, folder), resolve_datasets(study, folder)


@pytest.mark.parametrize("name", shipped("studies"))
def test_shipped_studies_resolve_by_name(name):
    study, path = load_study(name)
    assert len(resolve_pipelines(study, path.parent)) == len(study.pipelines)
    assert len(resolve_datasets(study, path.parent)) == len(study.datasets)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_like_clean_ones(tmp_path, encoding):
    assert resolve(tmp_path, encoding, "\r\n", name="Übung 運動")[0].name == "Übung 運動"


def test_numbers_are_read_as_typed(tmp_path):
    study, (recipe,), _ = resolve(tmp_path, training="{lr: 1e-4}", seeds="[010, 08]")
    assert (recipe.training.lr, study.seeds) == (0.0001, [10, 8])


def test_a_variants_setting_wins_over_the_studys_and_that_over_the_pipelines(tmp_path):
    variant = "{name: slow, base: EEGNet, training: {lr: 1e-5}, model: {F1: 4}}"
    _, (base, slow), _ = resolve(
        tmp_path,
        pipelines=f"[EEGNet, {variant}]",
        training="{recipe: paper, lr: 0.5, max_epochs: 3}",
    )
    settings = [(r.training.lr, r.training.max_epochs, r.training.batch_size) for r in (base, slow)]
    assert settings == [(0.5, 3, 64), (1e-5, 3, 64)]
    assert slow.network.arguments == base.network.arguments | {"F1": 4}
    assert (base.base, slow.base) == (None, "EEGNet")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"trails": "{}"}, 'unknown key "trails". Did you mean "trials"'),
        ({"trials": "{bnd: 1}"}, 'trials: unknown key "bnd". Did you mean "band"'),
        ({"evaluation": "CrossSubjects"}, 'evaluation.name: .*Did you mean "CrossSubject"'),
        ({"pipelines": "[RMFNt]"}, r'pipelines\[0\]: .*Did you mean "RMFNet"'),
        ({"pipelines": "[{base: RMFNet, model: {shufle: no}}]"}, 'Did you mean "shuffle"'),
        ({"pipelines": "[{base: RMFNet, model: {shuffle: flase}}]"}, "true or false"),
        ({"pipelines": "[{base: CSP, training: {lr: 1}}]"}, "not a network"),
        ({"pipelines": "[EEGNet, EEGNet]"}, "listed twice"),
        ({"pipelines": "[absent.yml]"}, "absent.yml: cannot be read"),
        ({"reference": "EEGnet2"}, 'reference: .*Did you mean "EEGNet"'),
        ({"training": "{max_epoch: 2}"}, 'training: .*Did you mean "max_epochs"'),
        ({"training": "{lr: -1}"}, "lr must be a number above 0"),
        ({"datasets": "[Simulate]"}, 'Did you mean "Simulated"'),
        ({"datasets": "[{name: Simulated, subjects: [1, 9]}]"}, "no subject 9"),
        ({"datasets": "[{name: Simulated, parameters: {n_subject: 2}}]"}, '"n_subjects"'),
        ({"trials": "{classes: [left, right_hand]}"}, 'trials.classes: .*"left_hand"'),
        ({"trials": "{channels: [C33]}"}, 'trials.channels: .*"C33". Did you mean "C3"'),
        ({"evaluation": "{name: WithinSession, folds: 9999}"}, "evaluation.folds: .*1000"),
        ({"trials": "{band: [8, 130]}"}, "Nyquist"),
        ({"trials": "{tmax: 9}"}, "which last 4 s"),
        ({"datasets": "[PhysionetLeftRight]", "evaluation": "CrossSession"}, "needs two sessions"),
        ({"evaluation": "{name: CrossSubject, folds: 5}"}, "at least 5 subjects"),
        ({"evaluation": "{name: CrossSession, folds: 2}"}, "does not use `folds`"),
        ({"extra": "pipelines: [CSP]"}, 'line 4: "pipelines" is given twice'),
        ({"extra": "trials:\n\ttmax: 3"}, "line 5: .*Indent with spaces"),
        ({"extra": "#" * 200_000}, "limit of 100 kB"),
        ({"name": "&a [*a]"}, "nested deeper"),
        ({"name": "é", "encoding": "cp1252"}, "Save it as UTF-8"),
        (
            {f"k{n}": f"&a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]" for n in range(12)},
            "aliases expand",
        ),
    ],
)
def test_a_mistake_names_the_file_and_the_cure(tmp_path, keys, message):
    with pytest.raises(InputError, match=f"study.yml: .*{message}"):
        resolve(tmp_path, **keys)


def test_letter_case_and_decimal_commas_read_like_a_clean_file(tmp_path):
    clean = "datasets: [Simulated]\nevaluation: CrossSubject\npipelines: [CSP]\n"
    clean += "trials:\n  tmin: 0.5"
    found = []
    for text in (clean, clean.upper().replace("0.5", "0,5")):
        (tmp_path / "study.yml").write_text(text)
        study, _ = load_study(tmp_path / "study.yml")
        (source,), (spec,) = resolve_datasets(study, tmp_path), resolve_pipelines(study, tmp_path)
        found.append((source.code, source.settings, study.evaluation, spec))
    assert found[0] == found[1]
