"""Generates speakers: an eSpeak voice, a vocal tract length, reverberation and a microphone response."""

from dataclasses import dataclass

from xenophone.corpora.generate.settings import GenerationSettings
from xenophone.corpora.seeding import choose_random_item, create_named_rng

# eSpeak's voice variants, except the robotic and whispered ones. A test speaker's variant is never trained on.
_TRAINING_VOICES = {
    "f": "f1 f3 f4 f5 Andrea anika aunty belinda grandma steph steph3",
    "m": "m1 m2 m4 m5 m6 m8 Andy Denis Gene Hugo Lee Mario adam antonio david edward iven klatt2 max norbert "
    "paul quincy robert travis",
}
_TEST_VOICES = {
    "f": "f2 Annie linda shelby steph2",
    "m": "m3 m7 Diogo Michael benjamin boris gustave john michel victor",
}


@dataclass(frozen=True)
class SyntheticSpeaker:
    """The synthesis and channel parameters of one speaker.

    Attributes:
        id: Speaker id.
        language: Native language, as an eSpeak code.
        gender: f or m.
        age: Age in years, for labels only.
        voice_variant: Name of eSpeak's voice variant.
        pitch: eSpeak's base pitch, from 0 to 99.
        pitch_range: eSpeak's pitch range, from 0 to 99.
        words_per_minute: Speaking rate.
        formant_scale: Factor on all frequencies, which simulates vocal tract length.
        accent: Mean probability that a foreign phone is replaced with a native one.
        equaliser_db: Microphone gains, at points evenly spaced in the square root of frequency.
        reverberation_seconds: Reverberation time.
        reverberation_level_db: Level of the reverberation relative to the direct signal.
        speech_level_db: Level of active speech relative to full scale.
        noise_type: Type of background noise; empty for none.
        snr: Signal-to-noise ratio in dB.
    """

    id: str
    language: str
    gender: str
    age: int
    voice_variant: str
    pitch: int
    pitch_range: int
    words_per_minute: float
    formant_scale: float
    accent: float
    equaliser_db: tuple[float, ...]
    reverberation_seconds: float
    reverberation_level_db: float
    speech_level_db: float
    noise_type: str
    snr: float


def generate_speaker(generation: GenerationSettings, split: str, index: int) -> SyntheticSpeaker:
    """Generate a speaker deterministically.

    Args:
        generation: The language, the seed and the ranges of the parameters.
        split: train, dev or test. The test split has separate voice variants.
        index: The speaker's index in the split. Women and men alternate, and each takes the split's next variant.

    Returns:
        The speaker.
    """
    seed_suffix = f"-s{generation.seed}" if generation.seed else ""
    speaker_id = f"{generation.language}{seed_suffix}-{split}{index:04d}"
    rng = create_named_rng("speaker", speaker_id)
    gender = "fm"[index % 2]
    voices = (_TEST_VOICES if split == "test" else _TRAINING_VOICES)[gender].split()
    order = create_named_rng("voices", generation.language, generation.seed, split, gender).permutation(len(voices))

    def draw_offset(max_offset: float) -> float:
        return generation.variability * rng.uniform(-max_offset, max_offset)

    return SyntheticSpeaker(
        id=speaker_id,
        language=generation.language,
        gender=gender,
        age=int(rng.integers(18, 70)),
        voice_variant=voices[order[index // 2 % len(voices)]],
        pitch=round(50 + draw_offset(22)),
        pitch_range=round(55 + draw_offset(20)),
        words_per_minute=170 * 2 ** draw_offset(0.3),
        formant_scale=2 ** draw_offset(0.14),
        accent=generation.accent + min(generation.accent, 1 - generation.accent) * rng.uniform(-0.8, 0.8),
        equaliser_db=tuple(draw_offset(6) for _ in range(9)),
        reverberation_seconds=0.25 + draw_offset(0.1),
        reverberation_level_db=-16 + draw_offset(9),
        speech_level_db=-26 + draw_offset(6),
        snr=rng.uniform(min(generation.snr_range), max(generation.snr_range)),
        noise_type=choose_random_item(generation.noise or ("",), rng),
    )
