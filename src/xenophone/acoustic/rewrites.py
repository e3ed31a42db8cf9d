"""Rewrite rules that map each phone of a lexicon to one of several sequences of the model's phones."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from xenophone.components import Component
from xenophone.phonetics.distance import project_phone
from xenophone.phonetics.symbols import strip_tone

MAX_VARIANT_COUNT = 6  # phone sequences for one pronunciation
MIN_RELATIVE_PROBABILITY = 0.05  # of a variant, relative to the most probable one


@dataclass(frozen=True)
class Rewrites(Component, type_name="rewrites"):
    """The PhoneToUnitMapper of a ported model.

    Attributes:
        rules: For each phone of the lexicon, its replacements in the model's phones, with their weights.
    """

    rules: Mapping[str, Sequence[tuple[Sequence[str], float]]]

    @property
    def phones(self) -> Collection[str]:
        """The phones that have a rule."""
        return self.rules.keys()

    @classmethod
    def create_identity(cls, phones: Iterable[str]) -> Rewrites:
        """Create rules that map each phone to itself.

        Args:
            phones: Phones of the model.

        Returns:
            The rules.
        """
        return cls({phone: [((phone,), 1.0)] for phone in phones})

    def extend_phone_set(self, phones: Iterable[str]) -> Rewrites:
        """Add a rule for each phone that has none, through the nearest phones that have one.

        Args:
            phones: IPA phones. A phone whose toneless form has a rule needs none.

        Returns:
            The extended rules.
        """
        known_phones = frozenset(self.rules)
        missing_phones = (
            phone for phone in phones if phone not in known_phones and strip_tone(phone) not in known_phones
        )
        return Rewrites(
            {**self.rules, **{phone: self.map_phones(project_phone(phone, known_phones)) for phone in missing_phones}}
        )

    def map_phones(self, phones: Sequence[str]) -> list[tuple[tuple[str, ...], float]]:
        """Rewrite a pronunciation in the model's phones.

        Args:
            phones: Pronunciation of a word. A phone without a rule is left unchanged.

        Returns:
            At most MAX_VARIANT_COUNT phone sequences, most probable first, with probabilities relative to the best.
            An empty sequence is omitted unless it is the only one.
        """
        variants: list[tuple[tuple[str, ...], float]] = [((), 1.0)]
        for phone in phones:
            extended_variants: dict[tuple[str, ...], float] = {}
            for prefix, probability in variants:
                for replacement, weight in self.rules.get(phone, [((phone,), 1.0)]):
                    variant = (*prefix, *replacement)
                    extended_variants[variant] = max(extended_variants.get(variant, 0.0), probability * weight)
            ranked_variants = sorted(extended_variants.items(), key=lambda item: -item[1])[:MAX_VARIANT_COUNT]
            variants = [
                (sequence, p / ranked_variants[0][1])
                for sequence, p in ranked_variants
                if p >= MIN_RELATIVE_PROBABILITY * ranked_variants[0][1]
            ]
        return [variant for variant in variants if variant[0]] or variants
