"""Align a corpus, and group its utterances by recording under names that are safe as output paths."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xenophone.alignment.aligner import Aligner
from xenophone.alignment.channel_selection import select_utterance_channels
from xenophone.alignment.path_reader import AlignmentInput, TokenPronunciations
from xenophone.alignment.result import Aligned
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.feature_extraction import extract_source_features
from xenophone.files.audio import AUDIO_SUFFIXES, AudioSource, read_rate_and_duration
from xenophone.files.paths import fold_name
from xenophone.parallel.pool import map_shards

BATCH_FRAMES = 360_000  # in memory at once, or up to twice as many to avoid splitting a speaker
MAX_NAME_BYTES = 200  # per path component
_UNSAFE_CHARACTER_PATTERN = re.compile(r"^\.|[/\\\x00-\x1f]")


class AlignedRecording(NamedTuple):
    """The aligned utterances of one recording."""

    name: str  # a relative path with no suffix
    seconds: float  # 0 if none of its utterances was aligned
    utterances: list[tuple[Utterance, Aligned]]  # by start time

    @property
    def transcript(self) -> str:
        """The path of the recording's transcript file, if it has a separate one."""
        return self.utterances[0][0].transcript_path


def assign_recording_names(utterances: Sequence[Utterance], corpus: Path) -> dict[str, str]:
    """Assign a unique output name to each recording: its path within the corpus, or else its id.

    Args:
        utterances: The corpus's utterances.
        corpus: The corpus directory or file.

    Returns:
        The name of each utterance id's recording, as a relative path without a suffix.
    """
    root = Path(os.path.abspath(corpus if corpus.is_dir() else corpus.parent))  # noqa: PTH100 (as the readers do)
    is_named_by_id = corpus.name == "wav.scp" or any(
        (corpus / component / "wav.scp").exists() for component in ("", "train")
    )
    names: dict[str, str] = {}
    names_by_recording: dict[str, str] = {}
    used_names: set[str] = set()
    for utterance in utterances:
        key = utterance.recording or utterance.id
        path, components = Path(os.path.normpath(utterance.audio.location)), [key]
        if not is_named_by_id and (utterance.recording or _is_whole_recording(utterance.audio)):
            key = str(path)
            stem = path.with_suffix("") if path.suffix.lower() in AUDIO_SUFFIXES else path
            components = list(stem.relative_to(root).parts if root in stem.parents else stem.parts[-1:])
        if key not in names_by_recording:
            name = base = "/".join(_sanitise_name(component) for component in components)
            copy_number = 1
            while (folded := fold_name(name)) in used_names:
                name = f"{base}~{(copy_number := copy_number + 1)}"
            used_names.add(folded)
            names_by_recording[key] = name
        names[utterance.id] = names_by_recording[key]
    return names


def _is_whole_recording(source: AudioSource) -> bool:
    return not source.start and source.end is None


def _sanitise_name(component: str) -> str:
    return (
        _UNSAFE_CHARACTER_PATTERN.sub("_", component).encode(errors="replace")[:MAX_NAME_BYTES].decode(errors="ignore")
    )


def align_corpus(
    aligner: Aligner,
    utterances: Sequence[Utterance],
    entries: Mapping[str, TokenPronunciations],
    names: Mapping[str, str],
) -> Iterator[AlignedRecording]:
    """Align a corpus in batches of bounded size.

    Args:
        aligner: The aligner.
        utterances: The corpus's utterances.
        entries: From pronounce_transcripts.
        names: From assign_recording_names.

    Yields:
        Each recording as soon as all its utterances are aligned.
    """
    utterances = select_utterance_channels(aligner, utterances)
    utterance_counts = Counter(names.values())
    pending: dict[str, list[tuple[Utterance, Aligned]]] = defaultdict(list)
    for batch in _iter_batches(aligner, sorted(utterances, key=lambda utterance: utterance.speaker)):
        for (utterance, _), aligned in zip(batch, aligner.align([item for _, item in batch], entries), strict=True):
            name = names[utterance.id]
            pending[name].append((utterance, aligned))
            if len(pending[name]) == utterance_counts[name]:
                pairs = sorted(pending.pop(name), key=lambda pair: pair[1].start)
                yield AlignedRecording(name, _measure_recording_seconds(pairs), pairs)


def _iter_batches(
    aligner: Aligner, utterances: Sequence[Utterance]
) -> Iterator[list[tuple[Utterance, AlignmentInput]]]:
    read_features = partial(extract_source_features, aligner.model.frontend)
    recordings = map_shards(read_features, [utterance.audio for utterance in utterances], "recordings", local_only=True)
    batch: list[tuple[Utterance, AlignmentInput]] = []
    frame_count = 0
    for utterance, recording in zip(utterances, recordings, strict=True):
        if batch and frame_count >= BATCH_FRAMES * (1 + (utterance.speaker == batch[-1][0].speaker)):
            yield batch
            batch, frame_count = [], 0
        batch.append(
            (utterance, AlignmentInput(recording, utterance.words or (), utterance.speaker, utterance.audio.start))
        )
        frame_count += len(recording.frames)
    yield batch


def _measure_recording_seconds(pairs: Sequence[tuple[Utterance, Aligned]]) -> float:
    succeeded = [(utterance.audio, aligned.end) for utterance, aligned in pairs if not aligned.failure]
    if not succeeded:
        return 0.0
    source, end = succeeded[0]
    return end if _is_whole_recording(source) else read_rate_and_duration(replace(source, start=0.0, end=None))[1]
