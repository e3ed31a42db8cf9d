"""The alignment passes over a shard's segments: a strict one, and a lenient one that may correct the transcripts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.alignment.lenient import GappedTranscripts, LenientTranscripts, find_corrections
from xenophone.alignment.margins import compute_phone_margins
from xenophone.alignment.transcript_segments import AlignmentSegment
from xenophone.arrays import Floats, Ints, concatenate_ranges
from xenophone.search.alignment import Alignment
from xenophone.search.forced_alignment import Transcripts, align_frames
from xenophone.search.vocabulary import Vocabulary

STRICT_BEAM = 24.0  # for reliable segments, when no word may be skipped
LENIENT_BEAM = 48.0  # when words may be skipped
# In minutes of untranscribed speech every word fits somewhere, and the correct path falls far behind the best one.
GAP_BEAM = 400.0  # for segments that may contain such a gap
MAX_GAP_SEGMENT_WORDS = 200  # a segment with more words is not searched again with GAP_BEAM
MIN_GAP_SEGMENT_SECONDS = 15.0  # nor is a shorter segment
FILLER_PENALTY = 0.15  # log probability per frame, subtracted from the filler's score


class SegmentAlignments(NamedTuple):
    """The alignments of a sequence of segments."""

    path: Alignment  # each segment is one of its utterances
    margins: Floats  # (phone_count,)
    failures: list[str]  # one message per segment; empty if it was aligned

    def replace_segments(self, indices: Sequence[int], replacements: SegmentAlignments) -> SegmentAlignments:
        """Replace the alignments of some segments.

        Args:
            indices: The segments to replace.
            replacements: One alignment for each of indices.

        Returns:
            A copy with the replacements.
        """
        combined, selection = Alignment.concatenate([self.path, replacements.path]), np.arange(len(self.failures))
        selection[indices] = len(selection) + np.arange(len(indices))
        margins = np.append(self.margins, replacements.margins)[
            concatenate_ranges(combined.phone_offsets[selection], np.diff(combined.phone_offsets)[selection])
        ]
        return SegmentAlignments(
            combined.select_utterances(selection),
            margins,
            np.take(self.failures + replacements.failures, selection).tolist(),
        )


@dataclass(frozen=True)
class SegmentAligner:
    """Aligns segments of one shard."""

    model: AcousticModel  # with a filler as its last state
    vocabulary: Vocabulary  # has one word for each position in the transcripts
    frames: Floats  # (frame_count, dimension), of the whole shard

    def compute_frame_states(self, segments: Sequence[AlignmentSegment]) -> Ints:
        """Align segments strictly, for estimating speaker transforms.

        Args:
            segments: Any subset of the shard's segments, in time order.

        Returns:
            The state of each frame, shape (frame_count,); -1 for filler frames and outside segments.
        """
        states = np.full(len(self.frames), -1)
        path = align_frames(
            self.model, self.vocabulary, _build_transcripts(segments), self.frames, _list_spans(segments), STRICT_BEAM
        )[0]
        states[_list_frame_indices(segments)] = path.compute_frame_states(self.model.tree)
        return np.where(states == self.model.scorer.state_count - 1, -1, states)

    def align_strict_graphs(self, segments: Sequence[AlignmentSegment]) -> SegmentAlignments:
        """Align every word of the segments.

        Args:
            segments: In time order. If any is unreliable, GAP_BEAM is used.

        Returns:
            The alignments, in the order of segments.
        """
        beam = STRICT_BEAM if all(segment.is_reliable for segment in segments) else GAP_BEAM
        return self._align_segments(segments, _build_transcripts(segments), beam)

    def align_lenient_graphs(self, segments: Sequence[AlignmentSegment]) -> SegmentAlignments:
        """Align segments, allowing skipped words and untranscribed speech.

        Only the segments for which find_corrections reverts such a decision are then aligned again strictly.

        Args:
            segments: In time order.

        Returns:
            The alignments, in the order of segments.
        """
        alignments = self._align_segments(segments, _build_transcripts(segments, LenientTranscripts), LENIENT_BEAM)
        if gap_segments := {index: segment for index, segment in enumerate(segments) if self._can_contain_gap(segment)}:
            transcripts = _build_transcripts(list(gap_segments.values()), GappedTranscripts)
            alignments = alignments.replace_segments(
                list(gap_segments), self._align_segments(list(gap_segments.values()), transcripts, GAP_BEAM)
            )
        corrections = find_corrections(
            _build_transcripts(segments), alignments.path, alignments.margins, self.vocabulary, self.model.frontend
        )
        if not corrections:
            return alignments
        corrected = [segments[index]._replace(words=np.array(words)) for index, words in corrections.items()]
        return alignments.replace_segments(list(corrections), self.align_strict_graphs(corrected))

    def _can_contain_gap(self, segment: AlignmentSegment) -> bool:
        is_long = segment.span.stop - segment.span.start >= self.model.frontend.to_frame_count(MIN_GAP_SEGMENT_SECONDS)
        return is_long and not segment.is_reliable and len(segment.words) <= MAX_GAP_SEGMENT_WORDS

    def _align_segments(
        self, segments: Sequence[AlignmentSegment], transcripts: Transcripts, beam: float
    ) -> SegmentAlignments:
        path, attempts = align_frames(
            self.model, self.vocabulary, transcripts, self.frames, _list_spans(segments), beam
        )
        segment_frames = (
            self.frames
            if path.phone_frame_offsets[-1] == len(self.frames)
            else self.frames[_list_frame_indices(segments)]
        )
        return SegmentAlignments(
            path,
            compute_phone_margins(self.model, path, segment_frames, FILLER_PENALTY),
            [attempt.failure for attempt in attempts],
        )


def _build_transcripts(
    segments: Sequence[AlignmentSegment], transcripts_class: type[Transcripts] = Transcripts
) -> Transcripts:
    return transcripts_class.from_sentences([segment.words.tolist() for segment in segments])


def _list_spans(segments: Sequence[AlignmentSegment]) -> list[slice]:
    return [segment.span for segment in segments]


def _list_frame_indices(segments: Sequence[AlignmentSegment]) -> Ints:
    return np.concatenate([np.arange(span.start, span.stop) for span in _list_spans(segments)])
