import numpy as np
import pytest

from xenophone.acoustic.neural.phonological_features import build_feature_matrix, describe_phone
from xenophone.phonetics.chart import load_ipa_chart


def compute_distance(phone, other_phone):
    first, second = build_feature_matrix(
        [phone, other_phone], sorted(describe_phone(phone) | describe_phone(other_phone))
    )
    return np.abs(first - second).sum()


def test_features_distinguish_letters_length_diacritics_order_and_tone():
    phones = [
        *load_ipa_chart().letters,
        "aː",
        "ã",
        "a̰",
        "ai",
        "ia",
        "tʃ",
        "tʃʰ",
        "tʼ",
        "ᵐb",
        "á",
        "à",
        "a˥˩",
        "a˩˥",
        "a²³",
    ]
    descriptions = [
        {name: weight for name, weight in describe_phone(p).items() if not name.startswith("phone:")} for p in phones
    ]
    assert len({frozenset(features.items()) for features in descriptions}) == len(phones)


@pytest.mark.parametrize("phone, near, far", [("ʈʼ", "ʈ", "k"), ("ɘ", "ə", "a"), ("ɤi", "oi", "io"), ("á", "a˦", "a˩")])
def test_similar_phones_have_similar_features(phone, near, far):
    assert compute_distance(phone, near) < compute_distance(phone, far)


@pytest.mark.parametrize("phone", ["7", "Q?", "ʰ", "˥", "k͡p", "a@de"])
def test_any_symbol_has_features(phone):
    assert describe_phone(phone)["speech"] == 1
