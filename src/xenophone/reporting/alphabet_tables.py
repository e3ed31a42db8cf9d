"""Report sections that compare the detailed and the reduced common alphabet of several languages."""

from collections.abc import Sequence
from pathlib import Path

from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.alphabets import SEPARATE_TAG_SUFFIX, CommonAlphabet, count_vowels, read_inventories
from xenophone.reporting.sections import Cell, Section, Table, Text, beside_published, write_sections


def write_alphabet_tables(
    inventories_path: Path,
    lang_directory: Path,
    output_path: Path,
    languages: Sequence[str],
    further_languages: Sequence[str] = (),
    published_directory: Path | None = None,
    note: str = "",
) -> None:
    """Write the sizes and sharing factors of both alphabets, and the phones that further languages add.

    Args:
        inventories_path: A table of languages and their phones.
        lang_directory: A multilingual lang directory, whose phones are counted.
        output_path: The JSON file of report sections.
        languages: The languages that share the alphabet.
        further_languages: The languages whose additional phones are counted.
        published_directory: Holds table1.tsv, table2.tsv, sharing.tsv and further.tsv, to show beside the tables.
        note: A sentence to follow the count of the lang's phones.

    Raises:
        InputError: If languages is empty, or a language is missing from inventories_path.
    """
    inventories = read_inventories(inventories_path)
    if missing := [name for name in (*languages, *further_languages) if name not in inventories]:
        raise InputError(
            format_located_message(
                inventories_path, None, f"no line for {quote_text(missing[0])}. Add one with its phones."
            )
        )
    if not languages:
        raise InputError("No languages share the alphabet. Name at least one.")

    def build_alphabets(names: Sequence[str]) -> tuple[CommonAlphabet, CommonAlphabet]:
        detailed = CommonAlphabet({name: inventories[name] for name in names})
        return detailed, detailed.to_reduced()

    def build_section(title: str, columns: list[str], rows: list[list[Cell]], name: str) -> Section:
        if not published_directory:
            return Table(title, columns, rows, decimals=2)
        return beside_published(title, Table("Ours", columns, rows, decimals=2), published_directory / f"{name}.tsv")

    sections, common = [], build_alphabets(languages)
    for number, (label, alphabet) in enumerate(zip(("Detailed", "Reduced"), common, strict=True), 1):
        phone_sets = [alphabet.phones, *alphabet.inventories.values()]
        rows: list[list[Cell]] = [
            ["Vowels", *map(count_vowels, phone_sets)],
            ["Consonants", *(len(phones) - count_vowels(phones) for phones in phone_sets)],
            ["Total", *map(len, phone_sets)],
        ]
        sections.append(build_section(f"{label} alphabet", ["Phones", "Total", *languages], rows, f"table{number}"))

    groups = {"All languages": languages, f"Without {languages[-1]}": languages[:-1]}
    rows = [[title, *(a.sharing_factor for a in build_alphabets(names))] for title, names in groups.items() if names]
    columns = ["Sharing factor", "Detailed", "Reduced"]
    sections.append(build_section("Languages that share a phone", columns, rows, "sharing"))

    rows = []
    for title, names in ({name: [name] for name in further_languages} | {"All": list(further_languages)}).items():
        detailed, new = (added.phones - base.phones for added, base in zip(build_alphabets(names), common, strict=True))
        rows.append([title, count_vowels(new), len(new) - count_vowels(new), len(detailed), " ".join(sorted(new))])
    columns = ["Language", "New vowels", "New consonants", "New if detailed", "New phones"]
    sections.append(build_section("What further languages add to the reduced alphabet", columns, rows, "further"))

    phones = Lang.load(lang_directory).phones
    separate_count = sum(phone.endswith(SEPARATE_TAG_SUFFIX) for phone in phones)
    text = f"{len(phones) - separate_count} general phones and {separate_count} for the separate words. {note}"
    write_sections(output_path, [], [*sections, Text("Phones of the model", text.strip())])
