#!/usr/bin/env python3
"""Measure the rejection of other words and of non-speech, and the calibration of word confidences.

lists       Heidelberg digits under word lists of several sizes: commands lost and other words accepted.
non-speech  Up to 20 segments of 4 s from each --non-speech directory, and speech under conditions that resemble it.
words       Common Voice clips under word loops and n-grams: AUC and mean of the word confidences.

The defaults are the test sets. The development sets are --speakers 0,1,2,3,4,5 and --languages br,dv,lv.

Example: benchmarks/rejection.py --non-speech music --non-speech birds world corpora
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import format_markdown_table
from rapidfuzz.distance import Levenshtein
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import mannwhitneyu

import xenophone
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.speech_detector import SpeechDetector, find_speech_detector
from xenophone.alignment.non_speech import MIN_LOG_ODDS, find_non_speech
from xenophone.commands.step import Step
from xenophone.corpora.feature_extraction import UtteranceFeatures, extract_sample_features
from xenophone.corpora.prepare import read_corpus
from xenophone.corpora.shards import build_feature_shards
from xenophone.features.noise import RecordedNoise, add_noise
from xenophone.files.audio import AudioSource, read_audio, read_rate_and_duration
from xenophone.files.directories import find_audio_files
from xenophone.recognition import decoder as decoder_module
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.result import Result
from xenophone.recognition.settings import Decoding
from xenophone.recognition.word_confidence import compute_word_confidences

RATE = 16000
DIGITS = {
    ("german", "de"): "null eins zwei drei vier fünf sechs sieben acht neun",
    ("english", "en"): "zero one two three four five six seven eight nine",
}
ANSWERS = {"de": ["ja", "nein"], "en": ["yes", "no"]}
SEGMENT_SECONDS, SEGMENT_COUNT = 4.0, 20


def analyse_source(source: AudioSource | Path) -> UtteranceFeatures:
    """Read a recording and compute its frames with the model's front end."""
    source = source if isinstance(source, AudioSource) else AudioSource(str(source))
    return extract_sample_features(*read_audio(source), frontend)


def build_decoder(recogniser: xenophone.Recogniser) -> Decoder:
    """Return the decoder of recogniser, with word times and confidences enabled."""
    return Decoder.build(recogniser.model, settings=Decoding(ctm=True))


def decode_analyses(decoder: Decoder, analyses: Sequence[UtteranceFeatures]) -> Iterator[tuple[int, Result]]:
    """Yield each analysis's index and result, in the order of decoding."""
    for shard in build_feature_shards(analyses, list(map(str, range(len(analyses)))), frontend):
        yield from zip(map(int, shard.ids), decoder.decode_shard(shard), strict=True)


def read_sentences(language: str) -> tuple[list[AudioSource], list[list[str]]]:
    """Return the audio and the words of a Common Voice language's clips, in the order of their file names."""
    lang = base.speaking(language).model.lang
    clips = sorted(read_corpus(corpora / "commonvoice" / language), key=lambda clip: clip.audio.location)
    return [clip.audio for clip in clips], [lang.normalise_text(" ".join(clip.words or ())) for clip in clips]


def list_vocabulary(sentences: Sequence[Sequence[str]], language: str) -> list[str]:
    """Return the sorted words of sentences that have a pronunciation in language."""
    return sorted(base.speaking(language).model.lang.pronounce(chain.from_iterable(sentences)))


def measure_lists() -> Iterator[list[str]]:
    """Yield a row for each list size. Lists of more than 5 words are 5 digits and random Common Voice words."""
    rng = np.random.default_rng(0)
    for (name, language), text in DIGITS.items():
        digits, recogniser = text.split(), base.speaking(language)
        paths = [
            corpora / f"heidelberg-digits/lang-{name}_speaker-{int(speaker):02}_trial-{trial}_digit-{digit}.opus"
            for speaker in args.speakers.split(",")
            for trial in range(args.trials)
            for digit in range(10)
        ]
        analyses = [analyse_source(path) for path in paths]
        others = [word for word in list_vocabulary(read_sentences(language)[1], language) if word not in digits]
        conditions = {", ".join(ANSWERS[language]): [ANSWERS[language]], "2": [digits[n::5] for n in range(5)]}
        for size in 5, 20, 100:
            conditions[str(size)] = [digits[n::2] + rng.choice(others, size - 5, False).tolist() for n in range(2)]
        for condition, word_lists in conditions.items():
            rejected, confused, accepted = [], [], []
            for words in word_lists:
                for index, result in decode_analyses(build_decoder(recogniser.listening_for(words)), analyses):
                    if (expected := digits[index % 10]) in words:
                        rejected.append(not result.words)
                        confused.append(result.text not in ("", expected))
                    else:
                        accepted.append(bool(result.words))
            yield [language, condition, *map(format_fraction, (rejected, confused, accepted))]


def format_fraction(outcomes: Sequence[bool]) -> str:
    """Format the number and percentage of true outcomes."""
    return f"{sum(outcomes)} of {len(outcomes)} ({100 * np.mean(outcomes):.1f} %)" if outcomes else ""


def list_segments(directory: Path) -> list[AudioSource]:
    """Return the middle of evenly spaced recordings."""
    paths, segments = sorted(find_audio_files(directory)), []
    for path in paths[:: -(-len(paths) // SEGMENT_COUNT)]:
        seconds = read_rate_and_duration(AudioSource(path))[1]
        start = max(0, (seconds - SEGMENT_SECONDS) / 2)
        segments.append(AudioSource(path, start=start, end=min(seconds, start + SEGMENT_SECONDS)))
    return segments


def get_timing_components() -> tuple[AcousticModel, SpeechDetector]:
    """Return the aligner's model and its speech detector."""
    if not (timing := base.model.timing) or not (detector := find_speech_detector(timing.frontend, base.model.files)):
        raise xenophone.InputError(f"{args.model} has no timing model with a speech detector. Name one like world.")
    return timing, detector


def measure_non_speech() -> Iterator[list[str]]:
    """Yield for each non-speech directory how many segments give words, with and without the detector."""
    german, (timing, timing_detector) = base.speaking("de"), get_timing_components()
    loop = german.listening_for(loop=list_vocabulary(read_sentences("de")[1], "de"))
    decoders = [build_decoder(german.listening_for(ANSWERS["de"])), build_decoder(loop)]
    for directory in args.non_speech:
        segments = list_segments(directory)
        analyses, row = [analyse_source(segment) for segment in segments], [directory.name]
        for decoder in decoders:
            for variant in replace(decoder, speech_detector=None), decoder:
                row.append(format_fraction([bool(result.words) for _, result in decode_analyses(variant, analyses)]))
        frames = [extract_sample_features(*read_audio(segment), timing.frontend).frames for segment in segments]
        masks = [timing_detector.detect_speech(timing.frontend, each, MIN_LOG_ODDS) for each in frames]
        yield [*row, format_fraction([bool(mask.any()) for mask in masks])]


def list_speech_conditions() -> Iterator[tuple[str, str, list[np.ndarray], list[list[str]]]]:
    """Yield each condition's name, language, samples at RATE and transcripts."""
    rng = np.random.default_rng(0)
    for language in languages:
        sources, all_sentences = read_sentences(language)
        clips, sentences = (
            [read_audio(source, RATE)[0] for source in sources[: args.clips]],
            all_sentences[: args.clips],
        )
        yield language, language, clips, sentences
        if language == languages[0]:
            for directory in corpora / "car-noise", *args.non_speech[:1]:
                noise = RecordedNoise([Path(segment.location) for segment in list_segments(directory)[:4]])
                mixed = [add_noise(clip, noise.draw_samples(len(clip), RATE, rng), 5, RATE) for clip in clips[:12]]
                yield f"{language} with {directory.name} at 5 dB", language, mixed, sentences[:12]
    angry_paths = sorted((corpora / "emodb").glob("*/?????W?.lab"))[:15]
    clips = [
        read_audio(
            AudioSource(str(next(recording for recording in path.parent.glob(f"{path.stem}.*") if recording != path))),
            RATE,
        )[0]
        for path in angry_paths
    ]
    yield (
        "angry (EmoDB)",
        "de",
        clips,
        [base.speaking("de").model.lang.normalise_text(path.read_text("utf-8")) for path in angry_paths],
    )
    paths = sorted((corpora / "fsdd/recordings").glob("*_0.flac"))
    digits = DIGITS["english", "en"].split()
    clips = [read_audio(AudioSource(str(path)), RATE)[0] for path in paths]
    yield "8 kHz digits (FSDD)", "en", clips, [[digits[int(path.name[0])]] for path in paths]


def measure_speech() -> Iterator[list[str]]:
    """Yield for each speech condition the errors without and with the detector, and what it changes."""
    timing, timing_detector = get_timing_components()
    for name, language, clips, sentences in list_speech_conditions():
        decoder = build_decoder(base.speaking(language).listening_for(loop=list_vocabulary(sentences, language)))
        analyses = [extract_sample_features(clip, RATE, frontend) for clip in clips]
        before, after = (
            dict(decode_analyses(each, analyses)) for each in (replace(decoder, speech_detector=None), decoder)
        )
        errors = [sum(Levenshtein.distance(sentences[n], each[n].words) for n in each) for each in (before, after)]
        masked = []
        for index, result in after.items():
            is_masked = find_non_speech(timing_detector, timing, timing.frontend.compute_features(clips[index]), 0)
            middles = (timing.frontend.to_frame_count((word.start + word.end) / 2) for word in result.timed)
            masked += [is_masked[min(middle, len(is_masked) - 1)] for middle in middles]
        changed = format_fraction([before[index].words != after[index].words for index in after])
        yield [name, str(sum(map(len, sentences))), *map(str, errors), changed, format_fraction(masked)]


def find_correct_words(reference: Sequence[str], hypothesis: Sequence[str]) -> np.ndarray:
    """Return whether each word of hypothesis matches reference in their Levenshtein alignment."""
    is_correct = np.zeros(len(hypothesis), bool)
    for block in Levenshtein.opcodes(hypothesis, reference).as_matching_blocks():
        is_correct[block.a : block.a + block.size] = True
    return is_correct


def measure_words() -> Iterator[list[str]]:
    """Yield the calibration of word confidences for each condition and language.

    The vocabulary or text covers all, half or none of the decoded sentences, and always the other sentences.
    """
    scored: dict[str, list[tuple[float, bool]]] = {}
    features, labels = [], []
    for language in languages:
        sources, sentences = read_sentences(language)
        analyses = [analyse_source(source) for source in sources[: args.clips]]
        unseen = sentences[args.clips :]
        half = unseen + sentences[: args.clips : 2]
        pronouncing = base.speaking(language)
        recognisers = {
            "loop, all words": pronouncing.listening_for(loop=list_vocabulary(sentences, language)),
            "loop, half of the sentences": pronouncing.listening_for(loop=list_vocabulary(half, language)),
            "port --text, half of the sentences": base.port(language, text=map(" ".join, half)),
            "port --text, other sentences": base.port(language, text=map(" ".join, unseen)),
        }
        for condition, recogniser in recognisers.items():
            with patch.object(decoder_module, "compute_word_confidences", wraps=compute_word_confidences) as spy:
                results = list(decode_analyses(build_decoder(recogniser), analyses))
            features += [call.args[0] for call in spy.call_args_list]
            for index, result in results:
                is_correct = find_correct_words(sentences[index], result.words)
                labels += is_correct.tolist() * bool(result.confidence)
                pairs = list(zip([word.confidence for word in result.timed], is_correct, strict=False))
                for key in condition, language:
                    scored.setdefault(key, []).extend(pairs)
    if args.fit:
        print(fit_weights(features, np.array(labels)))
    for key, pairs in sorted(scored.items(), key=lambda item: item[0] in languages):
        confidences, is_correct = map(np.array, zip(*pairs, strict=True))
        correct_confidences, wrong_confidences = confidences[is_correct], confidences[~is_correct]
        auc = (
            mannwhitneyu(correct_confidences, wrong_confidences).statistic
            / len(correct_confidences)
            / len(wrong_confidences)
        )
        yield [key, str(len(pairs)), *(f"{value:.3f}" for value in (is_correct.mean(), confidences.mean(), auc))]


def fit_weights(features: Sequence[dict[str, np.ndarray]], labels: np.ndarray) -> dict[str, float]:
    """Return the WEIGHTS of recognition/word_confidence.py, by logistic regression with a unit Gaussian prior."""
    inputs = np.vstack([np.column_stack(list(each.values())) for each in features])

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = inputs @ weights
        loss = np.logaddexp(0, np.where(labels, -log_odds, log_odds)).sum() + weights @ weights / 2
        return loss, inputs.T @ (expit(log_odds) - labels) + weights

    weights = minimize(compute_loss_and_gradient, np.zeros(inputs.shape[1]), jac=True).x
    return dict(zip(features[0], weights.round(2).tolist(), strict=True))


step = Step(__doc__)
step.option("--tables", "lists,non-speech,words", "what to measure, with commas")
step.option("--speakers", "6,7,8", "Heidelberg speakers, with commas")
step.option("--trials", 4, "recordings of each digit by each speaker", minimum=1)
step.option("--languages", "eo,sl,cv", "Common Voice's codes, with commas")
step.option("--clips", 20, "clips of each language", minimum=1)
step.switch("--fit", "also print the word confidence weights that fit these languages")
step.input("--non-speech", "a directory of recordings without speech; the first is also mixed with speech", many=True)
step.input("model", "a neural model with a timing model")
step.option("corpora", "", "the directory with heidelberg-digits, commonvoice, emodb, fsdd and car-noise")
with step.run() as args:
    base, corpora, languages = xenophone.load(args.model), Path(args.corpora), args.languages.split(",")
    frontend, tables = base.model.acoustic.frontend, args.tables.split(",")
    if "lists" in tables:
        columns = ["Language", "List", "Commands rejected", "Commands confused", "Other words accepted"]
        print(format_markdown_table("Word lists", columns, list(measure_lists())))
    if "non-speech" in tables:
        columns = ["Directory", "List, no detector", "List", "Loop, no detector", "Loop", "Speech for the aligner"]
        print(format_markdown_table("Non-speech segments with words", columns, list(measure_non_speech())))
        columns = ["Speech", "Words", "Errors, no detector", "Errors", "Clips changed", "Words masked for the aligner"]
        print(format_markdown_table("Speech under the detector", columns, list(measure_speech())))
    if "words" in tables:
        columns = ["Condition", "Words", "Accuracy", "Mean confidence", "AUC"]
        print(format_markdown_table("Word confidences", columns, list(measure_words())))
