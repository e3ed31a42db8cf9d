"""Language codes, names, scripts and regions. Internally, a language is a lower-case BCP 47 tag."""

import re
from collections import defaultdict
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from xenophone.files.errors import InputError, quote_text
from xenophone.phonetics import espeak
from xenophone.phonetics.symbols import PHONETIC_VARIANTS
from xenophone.phonetics.tables import get_base_language

_TAG = re.compile(r"[a-z]{2,4}(-[a-z0-9]{1,8})*")
_PRIVATE_USE = re.compile(r"q[a-t][a-z]")
# The scripts that constitute a writing system, where Unicode has no one name for it.
_SCRIPTS = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hira", "Kana"], "Kore": ["Hang"]}
_AMERICAN_ENGLISH_REGIONS = ("CA", "PR", "PH", "GU", "AS", "VI", "MP", "UM")


class AmbiguousLanguageError(InputError):
    """A name denotes several languages. The message lists their codes."""


@cache
def resolve_language_tag(name: str) -> str:
    """Resolve a language code or name to its tag: `de` for deu, de_DE.UTF-8 and German.

    Args:
        name: An ISO 639 code, a BCP 47 tag, a locale or an English name.

    Returns:
        The lower-case tag. For a language that eSpeak supports, this is the voice's shortest code with the subtags that
        change the result: a non-default script, a region that has number rules, and fonipa or fonxsamp.

    Raises:
        InputError: If `name` is unknown, denotes several languages, or has an unknown subtag.
    """
    normalised_name = " ".join(_resolve_name(name).lower().replace("_", "-").split())
    locale, _, modifier = normalised_name.partition("@")
    tag = locale.partition(".")[0]
    if script := {"latin": "latn", "cyrillic": "cyrl", "devanagari": "deva"}.get(modifier):
        tag = re.sub("^[a-z]+", rf"\g<0>-{script}", tag)
    if not (_TAG.fullmatch(tag) and espeak.find_voice(tag)):
        tag = _standardise_tag(tag) or _select_candidate(name, _find_codes_by_name(normalised_name))
    if not tag:
        from difflib import get_close_matches

        names = _load_names()[1] | _load_names()[0]
        nearest = get_close_matches(normalised_name, names, 3, 0.75)
        hint = "".join(f" {match.title()} is {' or '.join(_find_codes_by_name(match))}." for match in nearest)
        raise InputError(
            f"Unknown language {quote_text(name)}. Give an ISO 639 code such as de or lug, a tag such as pt-BR, "
            f"or an English name; und stands for a language that has no code.{hint}"
        )
    return _reduce_tag(tag)


def _resolve_name(name: str) -> str:
    """Return the code of a capitalised language name that has the form of a tag, and any other `name` unchanged.

    Raises:
        AmbiguousLanguageError: If `name` is one language's name and another's code, as Ga and Dan are.
    """
    lower_name = name.strip().lower()
    if not (name.strip()[:1].isupper() and not name.isupper() and _TAG.fullmatch(lower_name)):
        return name
    if not (candidates := _find_codes_by_name(lower_name)):
        return name
    if "-" not in lower_name and (code := _standardise_tag(lower_name)):
        candidates.append(code)
    return _select_candidate(name, candidates)


def _select_candidate(name: str, codes: list[str]) -> str:
    """Return the first of `codes`, if any. Raise AmbiguousLanguageError if they denote several languages."""
    if len(distinct := {_reduce_tag(code): code for code in codes}) > 1:
        descriptions = ", ".join(f"{code} ({_get_reference_name(code)})" for code in distinct.values())
        raise AmbiguousLanguageError(
            f"The language {quote_text(name)} is ambiguous. Give one of these codes: {descriptions}."
        )
    return codes[0] if codes else ""


def _get_reference_name(code: str) -> str:
    import iso639

    return iso639.Lang(code).name if iso639.is_language(code) else get_language_name(code)


def _reduce_tag(tag: str) -> str:
    """Return the voice's code and the significant subtags, or `tag` itself where eSpeak has no voice."""
    base, *subtags = tag.split("-")
    if not (voice := espeak.find_voice(tag)):
        return tag
    if not subtags or tag in espeak.list_espeak_languages():
        return voice
    from babel import Locale
    from babel.core import get_global
    from unicode_rbnf import RbnfEngine

    english = Locale("en")
    for subtag in takewhile("x".__ne__, subtags):
        if len(subtag) == 3 and subtag.isalpha() and _is_member_language(subtag, base):
            return _reduce_tag("-".join([_standardise_tag(subtag), *(other for other in subtags if other != subtag)]))
        is_registered = subtag.title() in english.scripts or subtag.upper() in (*english.territories, *english.variants)
        if not (is_registered or subtag in voice.split("-") or subtag in PHONETIC_VARIANTS):
            raise InputError(
                f"Unknown subtag {quote_text(subtag)} in the language {quote_text(tag)}. "
                "Give a script such as Latn, a region such as BR, fonipa or fonxsamp, or put it after -x-."
            )
    script, region = get_script_and_region(tag)
    if voice == base and region.lower() in subtags:
        if get_global("parent_exceptions").get(f"{base}_{region}") == "es_419":
            voice = "es-419"
        elif base == "en" and region in _AMERICAN_ENGLISH_REGIONS:
            voice = "en-us"
        elif f"{base}_{region}" in RbnfEngine.get_supported_languages():
            voice = f"{base}-{region.lower()}"
    voice_base, *significant = voice.split("-")
    if script not in (get_script_and_region(voice)[0], "Hans", "Hant"):
        significant.insert(0, script.lower())
    return "-".join([voice_base, *significant, *(subtag for subtag in subtags if subtag in PHONETIC_VARIANTS)])


def _is_member_language(code: str, macrolanguage: str) -> bool:
    import iso639

    macro = iso639.Lang(code).macro() if iso639.is_language(code, "pt3") else None
    return bool(macro and macrolanguage in (macro.pt1, macro.pt3))


def _standardise_tag(tag: str) -> str:
    """Return `tag` with its language's shortest code; empty if its first subtag is not a language code."""
    from babel.core import get_global

    base, dash, rest = tag.partition("-")
    if not _TAG.fullmatch(tag) or len(base) > 3:
        return ""
    if alias := get_global("language_aliases").get(base):
        return (get_base_language(alias) + dash + rest) if rest else alias.lower().replace("_", "-")
    if base in get_global("likely_subtags") or _PRIVATE_USE.fullmatch(base):
        return tag
    import iso639

    return tag if iso639.is_language(base, ("pt1", "pt2b", "pt3", "pt5")) else ""


def _load_cldr_names() -> dict[str, str]:
    from babel import Locale

    return {code.lower().replace("_", "-"): name for code, name in Locale("en").languages.items()}


def _find_codes_by_name(name: str) -> list[str]:
    """Return the codes of the languages with this lower-case name. A main name takes precedence over alternatives."""
    main_names, alternative_names = _load_names()
    codes = main_names.get(name) or alternative_names.get(name, [])
    return list(dict.fromkeys(filter(None, map(_standardise_tag, codes))))


@cache
def _load_names() -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Return the codes for each main name in the CLDR and ISO 639, and for each alternative name."""
    import iso639

    main_names, alternative_names = defaultdict(list), defaultdict(list)
    common_names = {name.lower(): code for code, name in reversed(_load_cldr_names().items())}
    for language in iso639.iter_langs():
        if code := language.pt3 and (language.pt1 or language.pt3):
            name = language.name.lower()
            if name not in common_names:
                main_names[name].append(code)
            # A country distinguishes homonyms, as in Tonga (Zambia). Other qualifiers give a period or a scope.
            if (match := re.fullmatch(r"(.+) \(\D+\)", name)) and not name.endswith("language)"):
                main_names[match[1]].append(code)
            for other_name in language.other_names():
                alternative_names[other_name.lower()].append(code)
    for name, code in common_names.items():
        main_names[name].insert(0, code)
    # ISO has Ganda and not Luganda. uroman lists the names in everyday use.
    spec = find_spec("uroman")
    assert spec and spec.origin
    uroman_table = (Path(spec.origin).parent / "data" / "ISO-639-3-list.txt").read_text("utf-8")
    uroman_names = defaultdict(list)
    for code, names in re.findall(r"^::lang-code (\w{3}) ::lang-names (.+?)(?: ::|$)", uroman_table, re.MULTILINE):
        for name in names.lower().split("; "):
            uroman_names[name].append(code)
    return dict(main_names), {**alternative_names, **uroman_names}


def get_language_name(code: str) -> str:
    """Return the English name of the language `code`, or `code` itself if it has no name."""
    if name := _load_cldr_names().get(code) or _load_cldr_names().get(get_base_language(code)):
        return name
    import iso639

    return iso639.Lang(get_base_language(code)).name if iso639.is_language(get_base_language(code)) else code


@cache
def get_script_and_region(code: str) -> tuple[str, str]:
    """Return a language's script and region: those in its tag, else the CLDR's likeliest.

    Args:
        code: Language tag.

    Returns:
        The ISO 15924 script and the ISO 3166 region, such as Cyrl and MN for mn. Either is empty if unknown.
    """
    from babel.core import get_global

    base, *subtags = code.partition("-x-")[0].split("-")
    base = get_base_language(get_global("language_aliases").get(base, base))
    likely_subtags = {} if base == "und" else get_global("likely_subtags")
    regional = (
        likely_subtags.get(f"{base}_{subtag.upper()}") for subtag in subtags
    )  # pa-PK is written in Arabic script
    candidates = subtags + (next(filter(None, regional), "") or likely_subtags.get(base, "")).split("_")[1:]
    script = next((candidate.title() for candidate in candidates if len(candidate) == 4 and candidate.isalpha()), "")
    return script, next((candidate.upper() for candidate in candidates if len(candidate) == 2), "")


def get_secondary_script(code: str) -> str:
    """Return the script of the tag `code` if it is not the language's default, as in az-cyrl; otherwise ""."""
    script = get_script_and_region(code)[0]
    return "" if script in (get_script_and_region(get_base_language(code))[0], "Hans", "Hant") else script


def has_script(text: str, script: str) -> bool:
    """Return whether any character of `text` belongs to the ISO 15924 `script`."""
    import regex

    try:
        return any(regex.search(rf"\p{{Script={name}}}", text) for name in _SCRIPTS.get(script, [script]))
    except regex.error:
        return False


def is_latin(word: str) -> bool:
    """Return whether `word` has no letter of a script other than Latin."""
    if word.isascii():
        return True
    import regex

    return not regex.search(r"(?=\p{L})[^\p{Latin}\p{Common}\p{Inherited}]", word)
