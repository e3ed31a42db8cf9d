"""State-level mixtures: a tree for the target language, whose states pool those of several source phones.

There is no target speech to grow the tree on, so the source model supplies the statistics: each context of the
target's lexicon is given the moments of the source states that its phone map leads to.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.gmm.statistics import Moments, Posteriors, sum_by_group
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.tree import BEGINS_WORD, BOUNDARY_PHONE, ENDS_WORD, MAX_STATES_PER_PHONE, POSITION_COUNT, Tree
from xenophone.arrays import Floats, Ints
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.ipa import group_by_language
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.symbols import NON_SPEECH, get_language_tag
from xenophone.porting.reduction import pool_states
from xenophone.porting.settings import PortingSettings
from xenophone.training.gmm.trees.growing import grow_tree
from xenophone.training.gmm.trees.questions import build_questions

SAMPLED_TOKEN_COUNT = 8000  # the length in words of the random text
PAUSE_PROBABILITY = 0.5  # after each word of the random text
CONTEXT_INDEPENDENT_WEIGHT = 0.3  # interpolation weight of a root's pooled states in each of its leaves
GLOBAL_VARIANCE_WEIGHT = 0.4  # interpolation weight of the common variance in the speech states' variances
RANDOM_CONTEXT_COUNT = 30  # occurrences of each phone in random contexts, for words unlike those of the lexicon


def sample_contexts(lang: Lang, phones: Sequence[str]) -> tuple[Ints, Ints]:
    """Count the triphone contexts in a random text of the lexicon's words, with a fixed seed.

    Args:
        lang: The target language.
        phones: The phone inventory that the indices refer to, non-speech phones first.

    Returns:
        The distinct contexts, shape (context_count, 4), as left phone, phone, right phone and word position; and
        their counts, shape (context_count,).
    """
    generator, phone_indices = np.random.default_rng(0), {phone: index for index, phone in enumerate(phones)}
    words = sorted({variant.phones for variants in lang.lexicon.values() for variant in variants})
    text = [
        [phone_indices[p] for p in words[i] if p in phone_indices]
        for i in np.resize(generator.permutation(len(words)), SAMPLED_TOKEN_COUNT)
    ]
    random_phones = generator.permutation(np.arange(len(NON_SPEECH), len(phones)).repeat(RANDOM_CONTEXT_COUNT))
    text += [word.tolist() for word in np.array_split(random_phones, len(random_phones) // 4)]
    units = [BOUNDARY_PHONE]
    for word, has_pause in zip(text, generator.random(len(text)) < PAUSE_PROBABILITY, strict=True):
        last_offset = len(word) - 1
        units += [
            POSITION_COUNT * phone + BEGINS_WORD * (offset == 0) + ENDS_WORD * (offset == last_offset)
            for offset, phone in enumerate(word)
        ]
        units += [BOUNDARY_PHONE] * int(has_pause)
    phone, position = np.divmod([*units, BOUNDARY_PHONE], POSITION_COUNT)
    contexts = np.stack([phone[:-2], phone[1:-1], phone[2:], position[1:-1]], axis=1)
    return np.unique(contexts[contexts[:, 1] >= len(NON_SPEECH)], axis=0, return_counts=True)


def _build_neighbour_tables(source: AcousticModel, phone_map: PhoneMap, phones: Sequence[str]) -> dict[str, Ints]:
    """Map each source language to the first and last source phone of each target phone, shape (phone_count, 2).

    The tables are per language because a source phone was seen in training only next to phones of its language.
    """
    tables = {}
    for tag, language_phones in group_by_language(source.phones[len(NON_SPEECH) :]).items():
        rows = [[index, index] for index in range(len(NON_SPEECH))]
        for phone in phones[len(NON_SPEECH) :]:
            options = [choice.phones for choice in phone_map.replacements[phone] if choice.phones]
            replacement = next((option for option in options if get_language_tag(option[0]) == tag), options[0])
            ends = [
                end if end in NON_SPEECH else find_nearest_phones(end, language_phones, 1)[0][0]
                for end in (replacement[0], replacement[-1])
            ]
            rows.append([source.phone_indices[end] for end in ends])
        tables[tag] = np.array(rows)
    return tables


def compute_source_occupancies(
    source: AcousticModel, phone_map: PhoneMap, phones: Sequence[str], contexts: Ints, counts: Ints
) -> Posteriors:
    """Estimate how many frames each source state would contribute to each HMM state of each target context.

    Args:
        source: The source acoustic model.
        phone_map: The weighted source phones of each target phone.
        phones: The target's phone inventory, non-speech phones first.
        contexts: The target contexts from `sample_contexts`, shape (context_count, 4).
        counts: Their counts, shape (context_count,).

    Returns:
        Sparse posteriors in which the source states take the role of frames. Each entry has a source state, the
        index of an HMM state among those of all contexts, and a weight in frames.
    """
    neighbours, durations = _build_neighbour_tables(source, phone_map, phones), 1 / (1 - source.self_loop_probabilities)
    blocks = []
    for phone_index, phone in list(enumerate(phones))[len(NON_SPEECH) :]:
        rows = np.flatnonzero(contexts[:, 1] == phone_index)
        left, _, right, position = contexts[rows].T
        choices = [choice for choice in phone_map.replacements[phone] if choice.phones]
        for replacement, weight in choices:
            table = neighbours.get(get_language_tag(replacement[0]), next(iter(neighbours.values())))
            chain = [
                table[left, 1],
                *(np.full(len(rows), source.phone_indices[p]) for p in replacement),
                table[right, 0],
            ]
            for offset in range(len(replacement)):
                position_mask = BEGINS_WORD * (offset == 0) + ENDS_WORD * (offset == len(replacement) - 1)
                units = POSITION_COUNT * chain[offset + 1] + (position & position_mask)
                states = source.tree.find_tied_states(np.stack([chain[offset], units, chain[offset + 2]], axis=1))
                # A sequence's states are distributed in order over the phone's three.
                state_positions = (MAX_STATES_PER_PHONE * offset + np.arange(MAX_STATES_PER_PHONE)) // len(replacement)
                fraction = weight / sum(choice.weight for choice in choices)
                occupancies = fraction * counts[rows, None] * durations[states]
                blocks.append(
                    (
                        states.ravel(),
                        (MAX_STATES_PER_PHONE * rows[:, None] + state_positions).ravel(),
                        occupancies.ravel(),
                    )
                )
    states, target_states, occupancies = map(np.concatenate, zip(*blocks, strict=True))
    return Posteriors(states, target_states, occupancies.astype(np.float32))


def _compute_root_indices(contexts: Ints) -> Ints:
    return (MAX_STATES_PER_PHONE * contexts[:, 1:2] + np.arange(MAX_STATES_PER_PHONE)).ravel()


def _smooth_occupancies(occupancies: Floats, leaf_root_pairs: Ints) -> Floats:
    """Interpolate each leaf's row with its root's in place, since coarticulation differs in the target language."""
    leaves, roots = leaf_root_pairs
    pooled = np.zeros((roots.max() + 1, occupancies.shape[1]))
    np.add.at(pooled, roots, occupancies[leaves])
    scales = occupancies[leaves].sum(axis=1) / pooled.sum(axis=1)[roots]
    occupancies[leaves] += CONTEXT_INDEPENDENT_WEIGHT * (scales[:, None] * pooled[roots] - occupancies[leaves])
    return occupancies


def _grow_target_tree(
    contexts: Ints, posteriors: Posteriors, mixtures: Mixtures, phones: Sequence[str], max_leaf_count: int
) -> tuple[Tree, Ints]:
    """Grow the tree, and return it with the leaf index of each HMM state of each context."""
    single_gaussians = mixtures.collapsed
    moments = np.hstack([single_gaussians.means, single_gaussians.variances + single_gaussians.means**2])
    sums = sum_by_group(posteriors, moments, MAX_STATES_PER_PHONE * len(contexts), with_squares=False)
    root_of_row = _compute_root_indices(contexts)
    roots = [np.flatnonzero(root_of_row == root) for root in range(MAX_STATES_PER_PHONE * len(phones))]
    questions, variance_floor = build_questions(phones), 0.01 * Moments(sums).pool_groups().estimate_gaussians()[1][0]
    nodes, rows_by_leaf = grow_tree(
        contexts.repeat(MAX_STATES_PER_PHONE, axis=0),
        sums,
        roots,
        MAX_STATES_PER_PHONE * len(NON_SPEECH),
        questions,
        variance_floor,
        max_leaf_count,
        min_gain=1.0,
    )
    leaf_of_row = np.empty(len(sums), np.int64)
    for leaf, rows in enumerate(rows_by_leaf):
        leaf_of_row[rows] = leaf
    return Tree(np.arange(len(roots)).reshape(-1, MAX_STATES_PER_PHONE), nodes, questions.members, True), leaf_of_row


def build_pooled_model(
    source: AcousticModel, lang: Lang, phone_map: PhoneMap, settings: PortingSettings
) -> AcousticModel:
    """Build an acoustic model of the target language by pooling the Gaussians of source states.

    Args:
        source: A Gaussian mixture model.
        lang: The target language, whose lexicon supplies the contexts.
        phone_map: The weighted source phones of each target phone.
        settings: The maximum numbers of tied states and of Gaussians per state.

    Returns:
        A model of the phones of `lang`, except those that `phone_map` always deletes.
    """
    phones = (*NON_SPEECH, *(p for p in lang.phones if any(choice.phones for choice in phone_map.replacements[p])))
    contexts, counts = sample_contexts(lang, phones)
    posteriors = compute_source_occupancies(source, phone_map, phones, contexts, counts)
    tree, leaf_of_row = _grow_target_tree(contexts, posteriors, get_mixtures(source), phones, settings.leaves)

    occupancies: Floats = np.zeros((leaf_of_row.max() + 1, len(source.self_loop_probabilities)))
    np.add.at(occupancies, (leaf_of_row[posteriors.group_indices], posteriors.frame_indices), posteriors.weights)
    self_loop_probabilities = 1 - np.bincount(leaf_of_row, counts.repeat(MAX_STATES_PER_PHONE)) / np.maximum(
        occupancies.sum(axis=1), 1e-9
    )
    occupancies = _smooth_occupancies(
        occupancies, np.unique(np.stack([leaf_of_row, _compute_root_indices(contexts)]), axis=1)
    )
    non_speech_states = source.non_speech_states
    scale = occupancies.sum() / source.occupancy[source.speech_state_mask].sum()
    occupancies[np.arange(len(non_speech_states)), non_speech_states] = scale * source.occupancy[non_speech_states] + 1
    self_loop_probabilities[: len(non_speech_states)] = source.self_loop_probabilities[non_speech_states]

    mixture_sets = [get_mixtures(source), *([get_mixtures(source.first_pass)] if source.unadapted else [])]
    sizes = np.full(len(occupancies), settings.state_gaussians)
    sizes[: len(non_speech_states)] = get_mixtures(source).sizes[non_speech_states]
    speech_mask = np.arange(len(occupancies)) >= len(non_speech_states)
    scorer, *unadapted = (
        pooled.equalise_variances(speech_mask, GLOBAL_VARIANCE_WEIGHT)
        for pooled in pool_states(mixture_sets, occupancies, sizes)
    )
    return replace(
        source,
        phones=phones,
        tree=tree,
        scorer=scorer,
        unadapted=unadapted[0] if unadapted else None,
        self_loop_probabilities=np.clip(self_loop_probabilities, 0.05, 0.97),
        occupancy=occupancies.sum(axis=1),
        unit_mapper=None,
    )
