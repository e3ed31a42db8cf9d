"""Transcribed speech, divided into shards for training passes."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.arrays import Floats
from xenophone.corpora.datadir import Utterance, strip_speed_prefix
from xenophone.corpora.shards import Shard, Speech
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.symbols import NON_SPEECH
from xenophone.search.alignment import Alignment
from xenophone.search.forced_alignment import Transcripts, compile_transcript_vocabulary
from xenophone.search.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

HELD_OUT_FRACTION = 0.1  # maximum fraction of the frames held out for tuning
MAX_HELD_OUT_FRAMES = 40_000  # 400 s at a 10 ms frame shift
MIN_HELD_OUT_WORDS = 150  # with fewer, nothing is held out
FULL_WEIGHT_SPEAKER_FRAMES = 9000  # a speaker's frames beyond this are discounted when sizing a model


@dataclass(frozen=True)
class TrainingShard:
    """A shard with its transcripts and its current training state."""

    shard: Shard  # utterances and their features
    transcripts: Transcripts  # word indices of each utterance
    alignment: Alignment  # the latest alignment
    transforms: Floats | None = None  # (speaker_group_count, dimension, dimension + 1) fMLLR transforms
    is_held_out: bool = False  # reserved for tuning until the last passes

    def compute_features(self, projection: Floats) -> Floats:
        """Project the shard's frames and apply its speaker transforms, if any.

        Args:
            projection: The acoustic model's projection matrix.

        Returns:
            Features, shape (frame_count, dimension).
        """
        return self.shard.compute_features(projection, self.transforms)


@dataclass(frozen=True)
class TrainingCorpus:
    """The readable, transcribed utterances of a data set, with their lang."""

    speech: Speech  # all utterances, including those without a transcript
    lang: Lang  # source of the pronunciations
    words: tuple[str, ...]  # distinct words of the transcripts, sorted
    training_shards: list[TrainingShard]  # not yet aligned

    @classmethod
    def from_speech(cls, speech: Speech, lang: Lang, hold_out: bool = False) -> Self:
        """Divide the readable, transcribed utterances into shards.

        Args:
            speech: Utterances and their features.
            lang: Source of the pronunciations.
            hold_out: Whether to reserve some utterances for tuning, in separate shards.

        Returns:
            The corpus.

        Raises:
            InputError: If no readable utterance has a transcript.
        """
        usable_indices = [
            index for index, u in enumerate(speech.utterances) if u.words is not None and speech.frame_counts[index]
        ]
        if not usable_indices:
            raise InputError("No readable recording has a transcript. Check the data directory's text file.")
        sentences = {speech.utterances[index].id: speech.utterances[index].words or () for index in usable_indices}
        words = tuple(sorted({word for sentence in sentences.values() for word in sentence}))
        word_indices = {word: word_index for word_index, word in enumerate(words)}
        held_out_indices = _select_tuning_indices(speech, usable_indices) if hold_out else set()
        training_shards = [
            TrainingShard(
                shard,
                Transcripts.from_sentences(
                    [[word_indices[word] for word in sentences[utterance_id]] for utterance_id in shard.ids]
                ),
                Alignment.create_unaligned(np.diff(shard.frame_offsets)),
                is_held_out=is_held_out,
            )
            for is_held_out in (False, True)
            for shard in speech.build_shards(
                [index for index in usable_indices if (index in held_out_indices) == is_held_out]
            )
        ]
        return cls(speech, lang, words, training_shards)

    @property
    def frame_count(self) -> int:
        """The total frame count of the shards."""
        return sum(training_shard.shard.frame_count for training_shard in self.training_shards)

    def list_phones(self) -> tuple[str, ...]:
        """Return the non-speech phones, then the lang's phones and any that G2P adds for the corpus's words."""
        word_phones = {p for variants in self.lang.pronounce(self.words).values() for v in variants for p in v.phones}
        return (*NON_SPEECH, *sorted((word_phones | set(self.lang.phones)) - set(NON_SPEECH)))

    def compile_vocabulary(self, model: AcousticModel) -> Vocabulary:
        """Compile the corpus's words for alignment.

        Args:
            model: Acoustic model.

        Returns:
            The vocabulary, in the order of `words`.

        Raises:
            InputError: If a pronunciation uses a phone that model does not have.
        """
        return compile_transcript_vocabulary(
            self.words, self.lang, model.extend_phone_set(self.list_phones()) if model.unit_mapper else model
        )

    def get_sentences(self, training_shards: Sequence[TrainingShard]) -> dict[str, list[str]]:
        """Look up the transcripts of some shards.

        Args:
            training_shards: Shards of this corpus.

        Returns:
            The words of each utterance, by id.
        """
        return {
            utterance_id: [self.words[word] for word in training_shard.transcripts[index].tolist()]
            for training_shard in training_shards
            for index, utterance_id in enumerate(training_shard.shard.ids)
        }


def count_effective_frames(training_shards: Sequence[TrainingShard]) -> float:
    """Count frames for sizing a model, discounting long speakers, whom a large model would overfit.

    Args:
        training_shards: Shards to count.

    Returns:
        The sum over speakers. Beyond FULL_WEIGHT_SPEAKER_FRAMES, a speaker's count grows as the fourth root.
    """
    speaker_frames = defaultdict[str, int](int)
    for training_shard in training_shards:
        for speaker, span in zip(
            training_shard.shard.speakers, training_shard.shard.list_speaker_group_slices(), strict=True
        ):
            speaker_frames[speaker] += span.stop - span.start
    ratios = np.array(list(speaker_frames.values())) / FULL_WEIGHT_SPEAKER_FRAMES
    return float(FULL_WEIGHT_SPEAKER_FRAMES * np.minimum(ratios, ratios**0.25).sum())


def select_held_out(
    utterances: Sequence[Utterance],
    sizes: Mapping[str, float],
    max_size: float,
    is_enough: Callable[[list[Utterance]], bool],
) -> set[str]:
    """Select held-out utterances deterministically: whole speakers if possible, otherwise single utterances.

    Args:
        utterances: Candidates.
        sizes: Size of each utterance by id, in any unit.
        max_size: Maximum total size of the selection, in the unit of sizes.
        is_enough: Tests whether a selection is large enough.

    Returns:
        The selected ids, or an empty set if neither selection is large enough.
    """
    for attribute in ("speaker", "id"):
        groups = defaultdict(list)
        for utterance in utterances:
            # Groups speed-perturbed copies too.
            groups[strip_speed_prefix(getattr(utterance, attribute))].append(utterance)
        selected, remaining = list[Utterance](), max_size
        for name in sorted(groups, key=lambda name: (zlib.crc32(name.encode(errors="replace")), name)):
            if (size := sum(sizes[utterance.id] for utterance in groups[name])) <= remaining:
                selected, remaining = selected + groups[name], remaining - size
            elif remaining < 0.1 * max_size:
                break
        if is_enough(selected):
            return {utterance.id for utterance in selected}
    return set()


def _select_tuning_indices(speech: Speech, usable_indices: Sequence[int]) -> set[int]:
    utterances = [speech.utterances[index] for index in usable_indices]
    sizes = dict(
        zip((utterance.id for utterance in utterances), speech.frame_counts[usable_indices].tolist(), strict=True)
    )
    max_frames = min(HELD_OUT_FRACTION * sum(sizes.values()), MAX_HELD_OUT_FRAMES)
    ids = select_held_out(
        utterances, sizes, max_frames, lambda selected: sum(len(u.words or ()) for u in selected) >= MIN_HELD_OUT_WORDS
    )
    if not ids:
        logger.info("Too little speech to hold some out, so the search weights keep their defaults.")
    return {index for index in usable_indices if speech.utterances[index].id in ids}
