"""Settings of the steps that derive one data directory from another."""

from dataclasses import dataclass

from xenophone.options import option

NOISE_TYPES = ("white", "pink", "babble", "car")


@dataclass(frozen=True)
class ChannelSettings:
    """The noise and the telephone channel that `simulate_channel` applies."""

    noise: tuple[str, ...] = option((), "generated noise; each utterance draws one type", NOISE_TYPES)
    noise_stretch: tuple[float, ...] = option((0.0, 1.0), "start and end within each noise file, as fractions")
    snr: tuple[float, ...] = option((15.0,), "dB of active speech over noise; each utterance draws one")
    car_speed: tuple[float, ...] = option((80.0,), "km/h of car noise; each utterance draws one", minimum=0)
    snr_by_speed: bool = option(False, "let the car's speed set the SNR of car noise")
    telephone: bool = option(False, "band-pass and A-law at 8 kHz")
    band: tuple[float, ...] = option((300.0, 3400.0), "the telephone band in Hz", minimum=1)
    suffix: str = option("", "added to utterance ids, so that several conditions can share a directory")
    seed: int = option(0, "seed of the random choices")


@dataclass(frozen=True)
class JoiningSettings:
    """How `join_words` concatenates isolated words."""

    min_words: int = option(3, "minimum number of recordings in a string", minimum=1)
    max_words: int = option(7, "maximum number of recordings in a string", minimum=1)
    copies: int = option(1, "times that each recording is used", minimum=1)
    trim: bool = option(True, "cut the pauses between the words down to --max-gap")
    max_gap: float = option(0.2, "longest pause between trimmed words, in seconds", minimum=0)
    mix_languages: bool = option(False, "let one string contain several of a speaker's languages")
    seed: int = option(0, "seed of the random choices")
