"""Random generators seeded by names, so that results do not depend on order or on the number of jobs."""

import hashlib
from collections.abc import Sequence

import numpy as np


def create_named_rng(*names: object) -> np.random.Generator:
    """Create a random generator that is seeded by a hash of names.

    Args:
        *names: Values whose string forms determine the seed.

    Returns:
        The generator.
    """
    digest = hashlib.blake2b("\n".join(map(str, names)).encode(errors="replace"), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))


def choose_random_item[Item](items: Sequence[Item], rng: np.random.Generator) -> Item:
    """Draw one item uniformly.

    Args:
        items: A non-empty sequence.
        rng: The random generator.

    Returns:
        The item itself, not converted to a NumPy type.
    """
    return items[int(rng.integers(len(items)))]
