"""Align a data directory, and store the result as the starting point of the next system.

alignments.npz  each phone's units (4 · its index, + 1 if it begins a word, + 2 if it ends one) and durations
acoustic.npz    the model that aligned
scores          utterance, beam and cost per frame; a high cost indicates a low-confidence alignment
failed          utterance and reason: too few frames, or pruned away; training skips these utterances
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import ACOUSTIC_FILE, Model
from xenophone.acoustic.storage import read_acoustic, write_acoustic
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.components import from_stored_values, get_stored_values
from xenophone.corpora.shards import load_speech
from xenophone.files.archive import open_array_archive, write_arrays
from xenophone.files.atomic import write_lines
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.parallel.pool import map_shards
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.symbols import get_language_tag, set_language_tag
from xenophone.search.alignment import UNALIGNED, Alignment
from xenophone.search.forced_alignment import AlignmentAttempt, align_speakers
from xenophone.search.settings import ALIGNMENT_BEAM
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.corpus import TrainingCorpus, TrainingShard

logger = logging.getLogger(__name__)

ALIGNMENTS_FILE = "alignments.npz"


def _align_shard(
    model: AcousticModel, vocabulary: Vocabulary, beam: float, training_shard: TrainingShard
) -> tuple[Alignment, list[AlignmentAttempt]]:
    return align_speakers(model, vocabulary, training_shard.transcripts, training_shard.shard, beam)[:2]


def align_data_directory(
    model_directory: Path,
    data_directory: Path,
    output_directory: Path,
    beam: float = ALIGNMENT_BEAM,
    lang_directory: Path | None = None,
) -> None:
    """Align a data directory and write an alignment directory.

    Args:
        model_directory: Model to align with. Its timing model is used if it has one.
        data_directory: Data directory with transcripts.
        output_directory: Alignment directory to write.
        beam: Initial beam, which is increased for utterances that fail.
        lang_directory: Lang directory to use instead of the model's.

    Raises:
        InputError: If no utterance can be aligned.
    """
    model = Model.load(model_directory)
    acoustic = model.timing or model.acoustic
    corpus = TrainingCorpus.from_speech(
        load_speech(data_directory, acoustic.frontend), Lang.load(lang_directory) if lang_directory else model.lang
    )
    acoustic = acoustic.extend_phone_set(corpus.list_phones())
    results = list(
        map_shards(
            partial(_align_shard, acoustic, corpus.compile_vocabulary(acoustic), beam),
            corpus.training_shards,
            "aligning",
        )
    )
    ids = [utterance_id for training_shard in corpus.training_shards for utterance_id in training_shard.shard.ids]
    attempts = dict(zip(ids, (attempt for _, shard_attempts in results for attempt in shard_attempts), strict=True))
    frame_counts = dict(
        zip(
            ids,
            np.concatenate([np.diff(training_shard.shard.frame_offsets) for training_shard in corpus.training_shards]),
            strict=True,
        )
    )
    failures = {utterance_id: attempt.failure for utterance_id, attempt in sorted(attempts.items()) if attempt.failure}
    write_lines(output_directory / "failed", (f"{utterance_id} {reason}" for utterance_id, reason in failures.items()))
    write_lines(
        output_directory / "scores",
        (
            f"{utterance_id} {a.beam:g} {a.cost / frame_counts[utterance_id]:.3f}"
            for utterance_id, a in sorted(attempts.items())
            if not a.failure
        ),
    )
    beam_counts = Counter(attempt.beam for attempt in attempts.values() if not attempt.failure)
    logger.info(
        "Aligned %d of %d utterances: %s.",
        beam_counts.total(),
        len(ids),
        ", ".join(f"{n} at beam {b:g}" for b, n in sorted(beam_counts.items())),
    )
    for reason, count in Counter(failures.values()).items():
        logger.warning("%d not aligned (%s); they are listed in %s.", count, reason, output_directory / "failed")
    if not beam_counts:
        raise InputError(
            f"No utterance of {data_directory} could be aligned. Check that its transcripts belong to its recordings."
        )
    write_acoustic(output_directory / ACOUSTIC_FILE, acoustic)
    write_arrays(
        output_directory / ALIGNMENTS_FILE,
        {"ids": ids},
        get_stored_values(Alignment.concatenate([alignment for alignment, _ in results])),
    )


def find_nearest_phone_indices(source_phones: Sequence[str], target_phones: Sequence[str], tag: str = "") -> np.ndarray:
    """Map one phone set onto another.

    A phone maps to itself, otherwise to itself with the language tag, otherwise to the nearest target phone.

    Args:
        source_phones: Phones to map.
        target_phones: Phones to map onto.
        tag: Language tag of the utterance, or "".

    Returns:
        Indices into target_phones, shape (len(source_phones),).
    """
    phone_indices = {phone: index for index, phone in enumerate(target_phones)}

    def find_index(phone: str) -> int:
        exact_match = next((name for name in (phone, set_language_tag(phone, tag)) if name in phone_indices), None)
        return phone_indices[exact_match or find_nearest_phones(set_language_tag(phone, tag), target_phones, 1)[0][0]]

    return np.array([find_index(phone) for phone in source_phones])


def read_alignments(
    alignment_directories: Sequence[Path], corpus: TrainingCorpus, phones: Sequence[str]
) -> tuple[AcousticModel, list[TrainingShard]]:
    """Read stored alignments and convert them to another phone set.

    Args:
        alignment_directories: Directories written by `align_data_directory`. For an utterance in several, the last with
            the same frame count is used.
        corpus: Training corpus.
        phones: Phone set of the result.

    Returns:
        The model that produced the first directory, and the corpus's shards with their alignments.

    Raises:
        InputError: If a directory has no alignments, or no stored utterance matches one of corpus in id and frame
            count.
    """
    alignments, utterance_indices, models = [], dict[str, int](), []
    frame_counts = {
        u.id: count for u, count in zip(corpus.speech.utterances, corpus.speech.frame_counts.tolist(), strict=True)
    }
    tags = {u.id: next(filter(None, map(get_language_tag, u.words or ())), "") for u in corpus.speech.utterances}
    stored_count = 0
    for directory in alignment_directories:
        if not (directory / ALIGNMENTS_FILE).is_file():
            raise InputError(f"{directory} holds no alignments. Make them with steps/align.py.")
        models.append(read_acoustic(directory / ACOUSTIC_FILE))
        with open_array_archive(directory / ALIGNMENTS_FILE) as (header, arrays):
            ids, stored = header["ids"], from_stored_values(Alignment, arrays)
        unique_tags, tag_indices = np.unique([tags.get(utterance_id, "") for utterance_id in ids], return_inverse=True)
        phone_table = np.array([find_nearest_phone_indices(models[-1].phones, phones, str(tag)) for tag in unique_tags])
        phone, position = np.divmod(stored.units, POSITION_COUNT)
        units = np.where(
            stored.units == UNALIGNED,
            UNALIGNED,
            POSITION_COUNT * phone_table[tag_indices.repeat(np.diff(stored.phone_offsets)), phone] + position,
        )
        alignments.append(replace(stored, units=units, variants=np.full(len(units), -1)))
        stored_frame_counts = np.diff(stored.phone_frame_offsets[stored.phone_offsets]).tolist()
        utterance_indices |= {
            utterance_id: stored_count + index
            for index, utterance_id in enumerate(ids)
            if stored_frame_counts[index] == frame_counts.get(utterance_id)
        }
        stored_count += len(ids)
    if not utterance_indices:
        raise InputError(
            f"{alignment_directories[0]} holds no utterance of this data directory with the same frames. "
            "Run steps/align.py on it."
        )
    # An utterance that is missing from the directories stays unaligned until training first realigns.
    missing = [utterance_id for utterance_id in frame_counts if utterance_id not in utterance_indices]
    utterance_indices |= {utterance_id: stored_count + index for index, utterance_id in enumerate(missing)}
    combined = Alignment.concatenate(
        [
            *alignments,
            Alignment.create_unaligned(np.array([frame_counts[utterance_id] for utterance_id in missing], np.int64)),
        ]
    )
    return models[0], [
        replace(
            p,
            alignment=combined.select_utterances(
                np.array([utterance_indices[utterance_id] for utterance_id in p.shard.ids])
            ),
        )
        for p in corpus.training_shards
    ]
