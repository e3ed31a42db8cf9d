"""The settings for phone mapping and porting."""

from dataclasses import dataclass

from xenophone.options import option

MAP_TYPES = ("one", "sequences", "weighted")


@dataclass(frozen=True)
class PortingSettings:
    """The settings for porting a model through a phone map."""

    alternatives: str = option(
        "mixtures",
        "a phone's alternatives are pooled in its states, or become variants of the words",
        choices=("mixtures", "variants"),
    )
    leaves: int = option(900, "mixtures: the maximum number of tied states", minimum=1)
    state_gaussians: int = option(48, "mixtures: the maximum number of Gaussians in a state", minimum=1)
    keep_guesses: bool = option(True, "store G2P pronunciations too; use false if you may not redistribute the words")
