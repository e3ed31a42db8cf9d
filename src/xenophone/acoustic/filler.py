"""A garbage model built from a model's states. It matches any speech, but scores below the correct phones."""

from dataclasses import replace

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.tree import LEAF
from xenophone.phonetics.symbols import GARBAGE

FILLER_SELF_LOOP_PROBABILITY = 0.9


def add_filler_state(model: AcousticModel, filler_penalty: float = 0.0) -> AcousticModel:
    """Append a filler state, a weighted sum of all states, and assign it to the garbage phone.

    Args:
        model: Model to extend.
        filler_penalty: Subtracted from the filler's score in each frame, on the scorer's scale.

    Returns:
        The model with one more state, and without an unadapted scorer.
    """
    weights = np.sqrt(model.occupancy + 1.0)
    weights = (np.exp(-filler_penalty) * weights / weights.sum()).astype(np.float32)
    tree, roots = model.tree, model.tree.roots.copy()
    roots[model.phone_indices[GARBAGE], : tree.min_phone_frames] = len(tree.nodes)
    return replace(
        model,
        tree=replace(tree, roots=roots, nodes=np.vstack([tree.nodes, (LEAF, 0, len(weights), 0)])),
        scorer=model.scorer.append_sum_state(weights),
        self_loop_probabilities=np.append(model.self_loop_probabilities, FILLER_SELF_LOOP_PROBABILITY),
        occupancy=np.append(model.occupancy, 0),
        unadapted=None,
    )


def smooth_model(model: AcousticModel) -> AcousticModel:
    """Smooth a model's states for a first pass over an unseen speaker.

    Args:
        model: Model to smooth.

    Returns:
        The model with the scorer that `Scorer.smooth_states` gives.
    """
    return replace(model, scorer=model.scorer.smooth_states(model.speech_state_mask, model.occupancy))
