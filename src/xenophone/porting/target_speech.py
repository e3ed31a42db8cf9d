"""Adapts a model to speech of its new language, if held-out speech shows that this reduces errors."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model_directory import Model
from xenophone.corpora.datadir import Utterance
from xenophone.language.wordgraph import EPSILON, WordGraph, build_word_graph, is_tag
from xenophone.phonetics.symbols import is_subword
from xenophone.porting.common_words import list_common_words
from xenophone.porting.training_text import select_new_utterances
from xenophone.porting.word_graphs import attach_dictation_graph, get_normalised_vocabulary, has_list_or_grammar
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.settings import Decoding
from xenophone.scoring.error_rates import compute_edit_rate, normalise_scored_words
from xenophone.training.adaptation import AdaptationData
from xenophone.training.corpus import select_held_out
from xenophone.training.settings import AdaptationSettings

logger = logging.getLogger(__name__)

Reporter = Callable[[str], None]
GraphBuilder = Callable[..., Model]  # `attach_dictation_graph`, with its text and words bound

# With transcripts, MAP alone generalises best to other speakers and microphones.
SUPERVISED_ADAPTATION = AdaptationSettings(method="map", iterations=2, prior_frames=15.0, specialise=True)
# Many words of the hypotheses are wrong. MAP would learn them, while shared transforms average them out.
UNSUPERVISED_ADAPTATION = AdaptationSettings(method="mllr", transcripts=False, iterations=1, confidence=0.0)
FAST_DECODING = Decoding(max_active=500, adapt_passes=1, consensus=False)  # enough to find a wrong transcript
HELD_OUT_FRACTION = 0.2  # of the transcribed speech's duration
MAX_HELD_OUT_SECONDS = 300.0  # the limit on that held-out duration
MIN_LIST_UTTERANCE_COUNT = 20  # utterances of a list's words that are needed to evaluate on that list
MIN_RELATIVE_ERROR_REDUCTION = 1 / 3  # in character errors, that a list requires if it has too few such utterances
MAX_REPORTED_UTTERANCE_COUNT = 10  # utterances that are reported as not matching their transcripts
MIN_REPORTED_CER_PERCENT = 25.0  # the character error rate from which an utterance is reported


class PercentErrorRates(NamedTuple):
    """Character and word error rates, in percent. Spaces count as characters."""

    characters: float
    words: float

    @classmethod
    def from_pairs(cls, pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> PercentErrorRates:
        """Compute the error rates over several utterances.

        Args:
            pairs: The reference words and the hypothesis words of each utterance.

        Returns:
            The pooled error rates.
        """
        words = [
            (normalise_scored_words(reference), normalise_scored_words(hypothesis)) for reference, hypothesis in pairs
        ]
        lines = [(" ".join(reference), " ".join(hypothesis)) for reference, hypothesis in words]
        return cls(compute_edit_rate(lines), compute_edit_rate(words))


def adapt_to_target_speech(
    model: Model,
    adaptation_data: AdaptationData,
    use_transcripts: bool = True,
    report: Reporter = logger.info,
    attach_graph: GraphBuilder | None = None,
) -> Model:
    """Adapt a model to speech of the target language.

    With transcripts, the adaptation is retained only if it reduces errors on held-out speech. Without, the model adapts
    to its hypotheses, and the gain is not measured.

    Args:
        model: The ported model.
        adaptation_data: The speech.
        use_transcripts: Use the transcripts, if the speech has any.
        report: Receives each line of the report.
        attach_graph: Builds a new word graph from the transcripts. If None, the word graph is retained.

    Returns:
        The adapted model, or the unadapted one if adaptation did not help.
    """
    transcribed = [utterance for utterance in adaptation_data.utterances if utterance.words and use_transcripts]
    final_model = attach_graph(model, transcribed) if attach_graph else model
    if not transcribed:
        report("Adapting to the model's hypotheses. Without transcripts, the gain cannot be measured.")
        return adaptation_data.adapt_model(
            model, adaptation_data.utterances, UNSUPERVISED_ADAPTATION, build_unsupervised_graph(model)
        )
    logger.info("Checking %d utterances against their transcripts...", len(transcribed))
    _report_mismatched_transcripts(
        final_model if attach_graph else attach_dictation_graph(model, transcribed),
        adaptation_data,
        transcribed,
        report,
    )
    if _is_adaptation_beneficial(model, adaptation_data, transcribed, report, attach_graph):
        report(f"Adapting helps. Now adapting to all {len(transcribed)} utterances...")
        adapted_model = adaptation_data.adapt_model(final_model, transcribed, SUPERVISED_ADAPTATION)
        report(f"Kept the adapted model, and fitted it to all {len(transcribed)} utterances.")
        return adapted_model
    report("Kept the unadapted acoustic model.")
    return final_model


def _is_adaptation_beneficial(
    model: Model,
    adaptation_data: AdaptationData,
    transcribed: list[Utterance],
    report: Reporter,
    attach_graph: GraphBuilder | None,
) -> bool:
    """Compare errors on held-out speech before and after adapting to the rest.

    The result holds only for similar speech, so a word list is evaluated on its words if there are enough recordings.
    """
    if len(transcribed) < 2:
        report("One utterance cannot show that adapting helps. Give more.")
        return False
    vocabulary, is_list = get_normalised_vocabulary(model, model.words), not attach_graph and has_list_or_grammar(model)
    list_utterances = [
        utterance for utterance in transcribed if is_list and vocabulary.issuperset(utterance.words or ())
    ]
    evaluate_on_list = len(list_utterances) >= min(MIN_LIST_UTTERANCE_COUNT, len(transcribed))
    test_utterances = _select_held_out_utterances(
        model, list_utterances if evaluate_on_list else transcribed, adaptation_data.duration_seconds
    )
    test_ids = {utterance.id for utterance in test_utterances}
    train_utterances = [utterance for utterance in transcribed if utterance.id not in test_ids]
    logger.info("Adapting to %d utterances, to measure the gain on the others...", len(train_utterances))
    if not evaluate_on_list:
        model = (attach_graph or attach_dictation_graph)(model, train_utterances, test_utterances)
    candidates = model, adaptation_data.adapt_model(model, train_utterances, SUPERVISED_ADAPTATION)
    before, after = (
        PercentErrorRates.from_pairs(_decode_utterances(candidate, adaptation_data, test_utterances))
        for candidate in candidates
    )
    report(f"On {len(test_utterances)} held-out utterances of {len(transcribed)}:")
    for name, errors in ("before", before), ("after", after):
        report(f"  {name} adapting: {errors.words:.1f} % word errors, {errors.characters:.1f} % character errors")
    if evaluate_on_list:
        return after <= before
    if not is_list:
        # An error count varies by about its square root, and a minute of one speaker can degrade the model for others.
        standard_error = 10 * np.sqrt(
            before.characters / sum(len(" ".join(utterance.words or ())) for utterance in test_utterances)
        )
        if 0 < (gain := before.characters - after.characters) < standard_error:
            report("So small a gain on so little speech may be chance. Transcribe more, and port again.")
        return bool(gain >= standard_error)
    # A small gain on sentences can hide the loss of one word of a list, and a gain on one speaker shows nothing.
    has_unseen_speakers = {utterance.speaker for utterance in test_utterances}.isdisjoint(
        utterance.speaker for utterance in train_utterances
    )
    is_clear_gain = has_unseen_speakers and after.characters < (1 - MIN_RELATIVE_ERROR_REDUCTION) * before.characters
    if not is_clear_gain:
        report(
            "Other speech shows a gain for a list only if it is large, and on other speakers. Record the list's words."
        )
    return is_clear_gain


def _select_held_out_utterances(
    model: Model, utterances: list[Utterance], seconds: Mapping[str, float]
) -> list[Utterance]:
    """Select held-out utterances, preferring new ones: those of an earlier port would favour the unadapted model."""
    new_utterances = select_new_utterances(model, utterances)
    if len(new_utterances) < 2:
        new_utterances = utterances

    def sum_seconds(subset: Sequence[Utterance]) -> float:
        return sum(seconds[utterance.id] for utterance in subset)

    target_seconds = min(
        HELD_OUT_FRACTION * sum_seconds(utterances), MAX_HELD_OUT_SECONDS, sum_seconds(new_utterances) / 2
    )
    held_out_ids = select_held_out(
        new_utterances, seconds, target_seconds, lambda subset: sum_seconds(subset) > target_seconds / 2
    )
    return [utterance for utterance in new_utterances if utterance.id in held_out_ids] or new_utterances[-1:]


def _decode_utterances(
    model: Model, adaptation_data: AdaptationData, utterances: list[Utterance], settings: Decoding | None = None
) -> list[tuple[Sequence[str], Sequence[str]]]:
    """Return the reference words and the hypothesis words of each utterance."""
    results = Decoder.build(model, settings=settings, reject=0.0).decode(
        adaptation_data.select_speech(model, utterances).build_shards()
    )
    return [(u.words or (), model.lang.normalise_text(results[u.id].text)) for u in utterances]


def _report_mismatched_transcripts(
    model: Model, adaptation_data: AdaptationData, transcribed: list[Utterance], report: Reporter
) -> None:
    """Report the utterances with the highest error rates.

    The model's n-gram was estimated on these transcripts, so a high error rate suggests a wrong transcript.
    """
    pairs = _decode_utterances(model, adaptation_data, transcribed, FAST_DECODING)
    rates = np.array([PercentErrorRates.from_pairs([pair]).characters for pair in pairs])
    worst_indices = [
        index
        for index in np.argsort(-rates, kind="stable")[:MAX_REPORTED_UTTERANCE_COUNT].tolist()
        if rates[index] >= MIN_REPORTED_CER_PERCENT
    ]
    report("These utterances fit their transcripts worst:" if worst_indices else "Every utterance fits its transcript.")
    for index in worst_indices:
        utterance, (reference, hypothesis) = transcribed[index], map(" ".join, pairs[index])
        location = f"{utterance.transcript_path or utterance.audio.location} at {utterance.audio.start:.1f} s"
        report(
            f'  {location}: "{reference[:100]}" was decoded as "{hypothesis[:100]}" '
            f"({rates[index]:.0f} % character errors)"
        )


def build_unsupervised_graph(model: Model) -> WordGraph:
    """Build the word graph for decoding untranscribed speech.

    Args:
        model: The model to adapt.

    Returns:
        The model's graph if it is an open-vocabulary n-gram. Otherwise a loop over the language's frequent words,
        weighted by Zipf's law, with as much weight again spread evenly over the model's words.
    """
    frequent_words = list_common_words(model.lang.language)
    if any(map(is_subword, model.words.words)) or not (frequent_words or model.words.words):
        return model.words
    words = [word for word in model.lang.pronounce([*frequent_words, *model.words.words]) if not is_tag(word)]
    weights = 1 / (np.minimum(np.arange(len(words)), len(frequent_words)) + 10)
    model_word_mask = np.isin(words, model.words.words)
    weights += model_word_mask * weights.sum() / max(model_word_mask.sum(), 1)
    source_states = np.append(np.zeros(len(words)), 1)
    labels, costs = np.append(np.arange(len(words)), EPSILON), np.append(-np.log(weights / weights.sum()), 0)
    return build_word_graph(words, source_states, 1 - source_states, labels, costs, [np.inf, 0])
