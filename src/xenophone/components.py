"""Model components: dataclasses whose arrays are stored as arrays, and whose other fields are stored as JSON.

A field's key in a file is its name unless it declares another. To rename a field without changing any file, declare the
old name: `self_loop_probabilities: Floats = field(metadata=stored_as("stay"))`.
"""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

# The module of each built-in type name. A file names a type and never a module, so it cannot select code to run.
COMPONENT_MODULES = {
    "mfcc": "features.cepstral.mfcc",
    "mixtures": "acoustic.gmm.mixtures",
    "quantised": "acoustic.gmm.mixtures",
    "semicontinuous": "acoustic.gmm.semicontinuous",
    "fmllr": "acoustic.gmm.speakers",
    "polyphones": "acoustic.polyphones",
    "rewrites": "acoustic.rewrites",
    "neural": "acoustic.neural.components",  # every type name that starts with "neural/"
}

_STORED_KEY = "stored_key"
NOT_STORED = {_STORED_KEY: None}  # the metadata of a run-time field, which has its default after loading

_component_classes: dict[str, Any] = {}


class UnknownComponentError(Exception):
    """A file names a component type that is not registered. The argument is the type name."""


class Component:
    """Base of the dataclasses that model files store.

    Subclassing with a type name, as in `class Toy(Scorer, type_name="toy")`, registers the class for saving and
    loading. A field may hold another component.

    Attributes:
        type_name: Identifies the class in files, where it is stored under the key "part".
    """

    type_name: ClassVar[str]

    def __init_subclass__(cls, type_name: str = "") -> None:
        """Register the subclass under type_name, if one is given."""
        if type_name:
            cls.type_name, _component_classes[type_name] = type_name, cls

    def finish_loading(self) -> Any:
        """Return the object to use after loading. A storage-only form returns the component that it encodes."""
        return self


def stored_as(key: str) -> dict[str, str]:
    """Declare the key of a dataclass field in files.

    Args:
        key: Key under which files store the field.

    Returns:
        The metadata for `dataclasses.field`.
    """
    return {_STORED_KEY: key}


def get_stored_keys(dataclass: Any) -> dict[str, str]:
    """List the stored fields of a dataclass.

    Args:
        dataclass: The class or an instance.

    Returns:
        The key in files of each stored field, by field name.
    """
    keys = {member.name: member.metadata.get(_STORED_KEY, member.name) for member in fields(dataclass)}
    return {name: key for name, key in keys.items() if key is not None}


def get_stored_values(instance: Any) -> dict[str, Any]:
    """Collect the stored fields of a dataclass instance. Use it instead of `asdict` when writing a file.

    Args:
        instance: Any dataclass instance.

    Returns:
        The values by their keys in files.
    """
    return {key: getattr(instance, name) for name, key in get_stored_keys(instance).items()}


def from_stored_values[Instance](dataclass: type[Instance], values: Mapping[str, Any]) -> Instance:
    """Invert `get_stored_values`.

    Args:
        dataclass: Class to instantiate.
        values: Values by their keys in files. Unknown keys are ignored.

    Returns:
        The instance. A field whose key is missing has its default.
    """
    return dataclass(**{name: values[key] for name, key in get_stored_keys(dataclass).items() if key in values})


def pack_component(component: Any, prefix: str = "") -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Split a component into a JSON header and arrays, recursively.

    Args:
        component: A Component dataclass.
        prefix: Prepended to each array name.

    Returns:
        The header, and the arrays by dotted name, such as "tree.nodes".
    """
    header: dict[str, Any] = {"part": component.type_name}
    arrays = {}
    for key, value in get_stored_values(component).items():
        if isinstance(value, np.ndarray):
            arrays[prefix + key] = value
        elif isinstance(value, Component):
            header[key], nested_arrays = pack_component(value, f"{prefix}{key}.")
            arrays |= nested_arrays
        else:
            header[key] = value
    return header, arrays


def unpack_component(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], prefix: str = "") -> Any:
    """Invert `pack_component`.

    Args:
        header: The JSON header. Entries that are not fields of the component are ignored.
        arrays: Arrays by dotted name.
        prefix: Prefix of this component's array names.

    Returns:
        The result of the component's `finish_loading`.

    Raises:
        UnknownComponentError: If header names a type that is not registered.
    """
    type_name = str(header["part"])
    if type_name not in _component_classes and (module := COMPONENT_MODULES.get(type_name.partition("/")[0])):
        import_module(f"xenophone.{module}")
    if type_name not in _component_classes:
        raise UnknownComponentError(type_name)
    values = {}
    for key in get_stored_keys(_component_classes[type_name]).values():
        if prefix + key in arrays:
            values[key] = arrays[prefix + key]
        elif key in header:
            is_nested = isinstance(value := header[key], dict) and "part" in value
            values[key] = unpack_component(value, arrays, f"{prefix}{key}.") if is_nested else value
    return from_stored_values(_component_classes[type_name], values).finish_loading()
