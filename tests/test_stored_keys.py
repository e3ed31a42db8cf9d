"""Stored files contain these keys. To rename a field, give it `field(metadata=stored_as(OLD_NAME))`."""

from dataclasses import dataclass, field
from importlib import import_module

import numpy as np
import pytest

from xenophone import components
from xenophone.acoustic.model_directory import SearchWeights
from xenophone.components import NOT_STORED, Component, get_stored_keys, pack_component, stored_as, unpack_component
from xenophone.language.lexicon.lang import Lang
from xenophone.search.alignment import Alignment

COMPONENT_KEYS = {
    "acoustic": "frontend phones tree scorer stay occupancy projection adapter unadapted speller pause",
    "fmllr": "rounds typical",
    "mfcc": "rate frame_length_ms frame_shift_ms mel_bins cepstra low_hz high_hz preemphasis lifter use_energy "
    "noise_floor normalise speech_mean peak_c0 subtract_noise mask_db fills_bands",
    "mixtures": "offsets weights means variances",
    "neural/encoder": "name checksum layers revision quantised",
    "neural/frontend": "encoder trunk rate",
    "neural/scorer": "traits trait_vectors vectors blank_cost",
    "neural/timing frontend": "trunk narrowing rate",
    "neural/timing scorer": "traits trait_vectors phones",
    "neural/trunk": "projection offset reaches wide bias narrow",
    "neural/w2v-bert encoder": "name checksum layers revision quantised max_left_distance",
    "polyphones": "phones contexts",
    "quantised": "offsets codes lows steps",
    "rewrites": "rules",
    "semicontinuous": "means covariances weights best",
    "tree": "roots nodes members cross_word blank",
}
OTHER_KEYS = {
    SearchWeights: "lm_weight word_penalty tolerance phone_weight beam",
    Lang: "language lexicon g2p fixed_phones folds origins languages letters learnt",
    Alignment: "bounds units durations variants",
}


def test_every_component_type_has_exactly_the_pinned_keys():
    for module in components.COMPONENT_MODULES.values():
        import_module(f"xenophone.{module}")
    classes = {
        name: cls for name, cls in components._component_classes.items() if cls.__module__.startswith("xenophone.")
    }
    actual_keys = {name: sorted(get_stored_keys(cls).values()) for name, cls in classes.items()}
    assert actual_keys == {name: sorted(keys.split()) for name, keys in COMPONENT_KEYS.items()}


@pytest.mark.parametrize("cls", OTHER_KEYS)
def test_other_stored_dataclasses_retain_the_pinned_keys(cls):
    assert set(get_stored_keys(cls).values()) >= set(OTHER_KEYS[cls].split())


def test_renaming_a_field_with_a_stored_key_changes_no_file():
    @dataclass
    class Original(Component, type_name="rename test"):
        old_array: np.ndarray
        old_number: int = 0
        old_child: Component | None = None

    header, arrays = pack_component(Original(np.arange(2), 5, Original(np.arange(3))))

    @dataclass
    class Renamed(Component, type_name="rename test"):
        probabilities: np.ndarray = field(metadata=stored_as("old_array"))
        dilation: int = field(default=0, metadata=stored_as("old_number"))
        mapper: Component | None = field(default=None, metadata=stored_as("old_child"))
        thread_count: int = field(default=1, metadata=NOT_STORED)

    loaded = unpack_component(header | {"thread_count": 9}, arrays)
    assert isinstance(loaded, Renamed)
    assert (loaded.dilation, len(loaded.probabilities), len(loaded.mapper.probabilities)) == (5, 2, 3)
    assert loaded.thread_count == 1
    assert pack_component(loaded)[0] == header and pack_component(loaded)[1].keys() == arrays.keys() == {
        "old_array",
        "old_child.old_array",
    }
