"""An acoustic model as a header and arrays, in the current format or an earlier one.

The JSON header has the phones in IPA, with sil, spn and nsn first, and an entry for each component, whose key "part"
names its type. An encoder holds no weights, only their name or directory and a checksum. Nothing is pickled.

    projection       dimensions × (9 · cepstra): deltas, or LDA with MLLT; empty if frames are not projected
    tree.roots       phones × states: the first node of each state
    tree.nodes       nodes × 4: key (0 left, 1 phone, 2 right, 3 position, -1 leaf), question, yes or tied state, no
    tree.members     questions × phones: the phones for which the answer is yes
    scorer.*         of mixtures, each tied state's offsets, weights, means and variances
    unadapted.*      of a sat model, its mixtures for speech that has no transform yet
    stay, occupancy  each state's self-loop probability and training frames
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.components import UnknownComponentError, pack_component, unpack_component
from xenophone.files.archive import Arrays, open_array_archive, write_arrays
from xenophone.files.errors import InputError, format_located_message, quote_text

FORMAT_VERSION = 2


def pack_acoustic(model: AcousticModel, prefix: str = "") -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Split an acoustic model into a JSON header and arrays.

    Args:
        model: Model to store.
        prefix: Prepended to each array name.

    Returns:
        The header, with the format version, and the arrays by name.

    Raises:
        ArithmeticError: If an array has a non-finite value.
    """
    header, arrays = pack_component(model, prefix)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ArithmeticError("a model with non-finite values was about to be saved")
    return {"format_version": FORMAT_VERSION, **header}, arrays


def unpack_acoustic(path: Path, header: Mapping[str, Any], arrays: Arrays, prefix: str = "") -> AcousticModel:
    """Invert `pack_acoustic`, for any format up to FORMAT_VERSION.

    Args:
        path: File that header and arrays were read from, for messages.
        header: The JSON header.
        arrays: Arrays by name.
        prefix: Prefix of the model's array names.

    Returns:
        The acoustic model.

    Raises:
        InputError: If the format is newer than FORMAT_VERSION, or a component's type is unknown.
        ValueError: If the arrays are inconsistent.
    """
    validate_format_version(path, header)
    try:
        model: AcousticModel = unpack_component(
            *(_upgrade_format_1(header, arrays) if header["format_version"] == 1 else (header, arrays)), prefix
        )
    except UnknownComponentError as error:
        message = f"the model has a component of the unknown type {quote_text(str(error))}. Upgrade xenophone."
        raise InputError(format_located_message(path, None, message)) from None
    return model


def write_acoustic(path: Path, model: AcousticModel) -> None:
    """Write an acoustic model to an array archive.

    Args:
        path: Output file, normally acoustic.npz.
        model: Model to store.

    Raises:
        ArithmeticError: If an array has a non-finite value.
    """
    write_arrays(path, *pack_acoustic(model))


def read_acoustic(path: Path) -> AcousticModel:
    """Read an acoustic model from an array archive.

    Args:
        path: File that `write_acoustic` wrote.

    Returns:
        The acoustic model.

    Raises:
        InputError: If the file is missing, damaged, inconsistent or from a newer release.
    """
    with open_array_archive(path) as (header, arrays):
        return unpack_acoustic(path, header, arrays)


def validate_format_version(path: Path, header: Mapping[str, Any]) -> None:
    """Check that this release reads a file's format.

    Args:
        path: The file, for the message.
        header: Its JSON header.

    Raises:
        InputError: If format_version exceeds FORMAT_VERSION.
    """
    if header["format_version"] > FORMAT_VERSION:
        message = f"model format {header['format_version']} is newer than this release reads. Upgrade xenophone."
        raise InputError(format_located_message(path, None, message))


def _upgrade_format_1(header: Mapping[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Convert format 1, which always had MFCCs, and fMLLR adaptation unless the scorer was semi-continuous."""
    renamed_keys = {"emission": "scorer", "first_pass": "unadapted"}
    new_header: dict[str, Any] = {"part": "acoustic", "phones": header["phones"], "pause": header["pause"]}
    for name in {"frontend", "tree", "emission", "unadapted", "speller"} & header.keys():
        new_header[renamed_keys.get(name, name)] = {
            **header[name],
            "part": "mfcc" if name == "frontend" else header[name]["kind"],
        }
    if "first_pass.codes" in arrays:
        new_header["unadapted"] = {"part": "quantised"}
    if new_header["scorer"]["part"] != "semicontinuous":
        new_header["adapter"] = {"part": "fmllr"}
    split_names = ((name.partition("."), array) for name, array in arrays.items())
    return new_header, {renamed_keys.get(head, head) + dot + tail: array for (head, dot, tail), array in split_names}
