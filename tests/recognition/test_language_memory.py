"""Two artificial languages on one synthetic German model. One sentence is in both, so only history identifies it."""

from dataclasses import replace

import numpy as np
import pytest

from xenophone.corpora.shards import extract_speech_features
from xenophone.files.audio import read_audio
from xenophone.language.constraints import add_word_costs
from xenophone.language.wordgraph import word_list
from xenophone.phonetics.symbols import get_language_tag, set_language_tag
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.settings import Decoding
from xenophone.recognition.streaming import Stream


@pytest.fixture(scope="module")
def sentences(tiny_test):
    return dict(zip(("de", "nl", "both"), tiny_test[-3:], strict=True))


@pytest.fixture(scope="module")
def model(tiny_model, sentences):
    """Without language memory, it labels the ambiguous sentence as German."""
    tagged_sentences = [("de", "de"), ("nl", "nl"), ("both", "de"), ("both", "nl")]
    words = word_list(
        " ".join(set_language_tag(word, tag) for word in sentences[key].words) for key, tag in tagged_sentences
    )
    words = add_word_costs(words, {word: 0.05 for word in words.words if get_language_tag(word) == "nl"})
    lexicon = {
        set_language_tag(word, tag): variants
        for word, variants in tiny_model.lang.lexicon.items()
        for tag in ("de", "nl")
    }
    return replace(tiny_model, lang=replace(tiny_model.lang, lexicon=lexicon), words=words)


def decode_in_order(decoder, model, speakers):
    utterances = [
        replace(u, id=f"{s}-{n}", speaker=str(s)) for s, group in enumerate(speakers) for n, u in enumerate(group)
    ]
    results = decoder.decode(extract_speech_features(utterances, model.acoustic.frontend).build_shards())
    return [results[utterance.id] for utterance in utterances]


def decode_language_tags(model, settings, speakers):
    return [
        get_language_tag(result.closest[0])
        for result in decode_in_order(Decoder.build(model, None, settings, 0), model, speakers)
    ]


def decode_languages_with_confidence(model, settings, speakers):
    return [
        result.language
        for result in decode_in_order(Decoder.build(model, None, replace(settings, ctm=True), 0), model, speakers)
    ]


def stream_languages(model, settings, speakers):
    stream, results = Stream(model, settings=settings, threshold=0), []
    for utterances in speakers:
        results += stream.feed(np.concatenate([np.pad(read_audio(u.audio)[0], 12000) for u in utterances]))
        results += stream.close()
    return [result.language for result in results if result.final]


@pytest.mark.parametrize(
    "identify_languages", [decode_language_tags, decode_languages_with_confidence, stream_languages]
)
@pytest.mark.parametrize(
    ("memory", "sequences", "expected"),
    [
        (0, ["nl both"], "nl de"),
        (20, ["nl both"], "nl nl"),
        (20, ["nl nl", "both both"], "nl nl de de"),  # another speaker
        (20, ["nl nl nl de both"], "nl nl nl de nl"),  # clear speech outweighs the memory, but does not erase it
        (1, ["nl nl nl de both"], "nl nl nl de de"),
    ],
)
def test_ambiguous_utterance_gets_speakers_recent_language(
    model, sentences, identify_languages, memory, sequences, expected
):
    speakers = [[sentences[key] for key in keys.split()] for keys in sequences]
    assert identify_languages(model, Decoding(language_memory=memory), speakers) == expected.split()
