"""The user's decoding settings."""

from dataclasses import dataclass

from xenophone.options import option


@dataclass(frozen=True)
class Decoding:
    """Settings of the search, of speaker adaptation and of the output."""

    beam: float = option(
        12.0, "maximum cost of a path above the best; tripled for lists and finite grammars", minimum=1e-3
    )
    max_active: int = option(1200, "maximum number of active HMM states", minimum=1)
    lm_weight: float = option(0.0, "weight of the language model; 0 uses the model's", minimum=0)
    word_penalty: float = option(0.0, "cost of a word, added to the model's word penalty")
    adapt: str = option(
        "auto",
        "adapt to each speaker; auto does if the model was trained so",
        choices=("auto", "true", "false"),
    )
    adapt_passes: int = option(2, "passes that estimate the speaker's transform before the last", minimum=1)
    consensus: bool = option(True, "choose the hypothesis with the fewest expected word errors, not the likeliest")
    nbest: int = option(0, "also write this many hypotheses for each utterance", minimum=0)
    ctm: bool = option(False, "also write word times and confidences")
    language_memory: int = option(0, "favour the languages of a speaker's last N utterances; try 20", minimum=0)
    own_penalty: bool = option(True, "apply the model's word penalty; false applies only --word-penalty")
