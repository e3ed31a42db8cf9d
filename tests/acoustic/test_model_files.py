import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from corpus_files import read_directory_bytes

from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.storage import read_acoustic
from xenophone.files.errors import InputError


@pytest.fixture
def model_directory(tiny_system, tmp_path):
    return shutil.copytree(tiny_system("sat"), tmp_path / "model")


def test_loading_and_saving_preserves_every_byte(model_directory, tmp_path):
    Model.load(model_directory).save(tmp_path / "again")
    assert read_directory_bytes(tmp_path / "again") == read_directory_bytes(model_directory)


def test_load_names_a_missing_or_truncated_file(model_directory):
    for name, content in read_directory_bytes(model_directory).items():
        (model_directory / name).unlink()
        with pytest.raises(InputError, match=name):
            Model.load(model_directory)
        for size in len(content) // 2, content.rfind(b"\n", 0, -2) + 1:
            (model_directory / name).write_bytes(content[:size])
            with pytest.raises(InputError, match=name):
                Model.load(model_directory)
        (model_directory / name).write_bytes(content)


@pytest.mark.parametrize(
    "change, message",
    [({"format_version": 99}, "Upgrade"), ({"lm_weight": 0}, "positive lm_weight"), ({"word_penalty": "x"}, "JSON")],
)
def test_load_rejects_invalid_model_json(model_directory, change, message):
    (model_directory / "model.json").write_text(
        json.dumps(json.loads((model_directory / "model.json").read_text()) | change)
    )
    with pytest.raises(InputError, match=message):
        Model.load(model_directory)


@pytest.mark.parametrize(
    "name, damage",
    [
        ("stay", lambda array: array.astype(object)),
        ("stay", lambda array: array[:5]),
        ("tree.nodes", lambda array: array + 5000 * (array > 3)),
        ("scorer.offsets", lambda array: array * 1000),
        ("scorer.means", lambda array: array[:, :7]),
        ("scorer.variances", lambda array: array * np.nan),
    ],
)
def test_pickled_and_inconsistent_arrays_are_rejected(model_directory, name, damage):
    """The kernels do not check their indices, so loading must."""
    with np.load(model_directory / "acoustic.npz") as archive:
        arrays = dict(archive)
    np.savez(model_directory / "acoustic.npz", **arrays | {name: damage(arrays[name])})
    with pytest.raises(InputError, match="acoustic.npz"):
        read_acoustic(model_directory / "acoustic.npz")


def test_save_rejects_non_finite_values(tiny_model, tmp_path):
    with pytest.raises(ArithmeticError):
        replace(
            tiny_model,
            acoustic=replace(
                tiny_model.acoustic, self_loop_probabilities=tiny_model.acoustic.self_loop_probabilities * np.nan
            ),
        ).save(tmp_path)
    assert not list(tmp_path.iterdir())


def test_load_rejects_a_file_from_another_model(model_directory, tiny_system):
    shutil.copy(tiny_system("tri") / "acoustic.npz", model_directory)
    with pytest.raises(InputError, match="acoustic.npz.*another model"):
        Model.load(model_directory)


def test_load_accepts_an_added_lexicon_entry(model_directory):
    with (model_directory / "lexicon.tsv").open("a", encoding="utf-8") as lexicon:
        lexicon.write("nanana\tn a\n")
    assert Model.load(model_directory).lang.lexicon["nanana"][0].phones == ("n", "a")


def test_lexicon_with_a_removed_line_and_reformatted_settings_load(model_directory):
    lines = (model_directory / "lexicon.tsv").read_bytes().splitlines()
    word = lines.pop(5).decode().split("\t")[0]
    (model_directory / "lexicon.tsv").write_bytes(b"\r\n".join(lines))
    (model_directory / "lang.json").write_text(json.dumps(json.loads((model_directory / "lang.json").read_bytes())))
    assert word not in Model.load(model_directory).lang.lexicon


@pytest.mark.parametrize("name", ["../outside.txt", "/outside.txt"])
def test_load_rejects_file_names_outside_the_model_directory(tiny_model, tmp_path, name):
    replace(tiny_model, files={name: b"x"}).export(tmp_path / "model.xen")
    with pytest.raises(InputError, match="not a xenophone archive"):
        Model.load(tmp_path / "model.xen")
