"""Rewrites transcribers' notation (Jefferson, GAT, CHAT, time stamps), which is not speech.

A pause, code or time stamp is removed. A comment becomes a non-speech token, and unintelligible speech becomes <unk>.
Words in square brackets are a comment, unless the text has other notation of conversation analysis: there they are
overlapping speech.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from xenophone.phonetics.symbols import UNKNOWN_WORD

_LETTER = r"[^\W\d_]"
_UNINTELLIGIBLE = r"(?:inaudible|unintelligible|unclear|indistinct|unverständlich|unv\.?|ininteligible|[x?]{2,}|\?)"
_NOISE = (
    r"(?:laugh(?:s|ing|ter)?|cough(?:s|ing)?|sigh(?:s|ing)?|sneezes?|noises?|music|applause|crosstalk|clears throat"
    r"|(?:chuckl|giggl|whistl|sniff|yawn|gasp|groan|inhal|exhal|breath|paus|bark|knock|clap|cheer)(?:e?[sd]?|ing)"
    r"|slams|rings|ringing|cries|crying|crows|crowing|silence|door (?:opens|closes|shuts)"
    r"|lacht|lachen|gelächter|hustet|husten|seufzt|räuspert|räuspern|klingelt|knallt|\w*geräusche?|musik"
    r"|rires?|toux|tousse|bruits?|musique|risas?|ríe|tose|ruidos?|música|pausa|risos|ruídos?|смех|сме[её]тся|шум)"
)
_NOISE_COMMENT = rf"(?:\w+,? ){{0,3}}{_NOISE}(?:,? \w+){{0,3}}"
# Short pauses, latching, lengthening, and overlap brackets that are numbered, adjacent or inside a word.
_CONVERSATION_NOTATION = re.compile(r"\((?:\.|-+)\)|\w=|=\w|\w::|[⌈⌊°↑↓]|\[\d |\w[\[\]]\w|\] \[")
_BRACKETED_PHRASE = rf"(?<!\w)\[ ?({_LETTER}[^\s\[\]]*(?: [^\s\[\]]+){{1,30}}) ?\](?!\w)"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?(?:[.,:-]\d{1,3})?"


class _NotationRule(NamedTuple):
    """A substitution, which is disabled where the spelling uses any of `characters` as a letter."""

    characters: str
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]


def _format_non_speech_token(match: re.Match[str]) -> str:
    label = "_".join(re.sub(r"[\[\]<>()@]", " ", match[1]).split())
    return f" [{label}] " if label else f" {UNKNOWN_WORD} "


def _join_at_unpaired_bracket(match: re.Match[str]) -> str:
    """Remove an overlap bracket inside a word. A bracket pair within one token is a non-speech token, and stays."""
    return match[0] if re.search(r"\[.*\]", match[0]) else re.sub(r"(?<=\w)[\[\]](?=\w)", "", match[0])


_RULES = [
    # Time stamps, media bullets and CHAT's speaker labels
    _NotationRule("", rf"[\[(<#]{_CLOCK}(?: ?[-–] ?{_CLOCK})?[\])>#]|(?<!\S)\d\d?:\d\d:\d\d(?:[.,]\d+)?(?!\S)", " "),
    _NotationRule("_", r"(?<!\S)[•\x15]?\d+_\d+[•\x15]?(?!\S)", " "),
    _NotationRule("*", r"^\*\w{1,7}:(?!\S)", " "),
    # Pauses: (.) (--) (1.5) (2s), also in double parentheses
    _NotationRule(
        "(", r"\(\(? ?(?:[.…–-]+|(?:\d+:)?\d{0,3}[.,]\d{0,2} ?(?:s|sec|sek)?|\d+ ?(?:s|sec|sek)\.?) ?\)\)?", " "
    ),
    _NotationRule("(", r"(?<!\S)\(\d\d?\)(?!\w)", " "),
    # Unintelligible speech, then comments
    _NotationRule("(", rf"\(\(? ?(?:{_UNINTELLIGIBLE}(?:,? [^()]{{0,40}})?)? ?\)\)?", f" {UNKNOWN_WORD} "),
    _NotationRule("[", rf"\[(?!\?\]){_UNINTELLIGIBLE}(?:,? [^\[\]]{{0,40}})?\]", f" {UNKNOWN_WORD} "),
    _NotationRule("", r"(?<![\w'\[<-])(?:xxx+|yyy)(?![\w'-])", UNKNOWN_WORD),
    _NotationRule("(", r"\(\(((?:[^()]|\([^()]*\)){1,300})\)\)", _format_non_speech_token),
    _NotationRule("(", rf"(?<!\w)[(\[{{] ?({_NOISE_COMMENT})[.!]? ?[)\]}}]", _format_non_speech_token),
    _NotationRule("*", rf"(?<!\S)\*({_NOISE_COMMENT})\*(?!\w)", _format_non_speech_token),
    _NotationRule("<", rf"(?<!\S)<(?=\w+ )({_NOISE_COMMENT})>(?! ?\[)", _format_non_speech_token),
    _NotationRule("[", r"[(\[](?:speak(?:s|ing)|spricht) (?:in )?\w+(?: language)?[)\]]", f" {UNKNOWN_WORD} "),
    _NotationRule("&", r"(?<!\S)&=([\w:]+)", _format_non_speech_token),
    _NotationRule("", r"(?<!\S)(?:[.°·]h+|h+°)(?!\S)", " [breath] "),
    # CHAT: the scope of a code, the codes, terminators, and the prefixes and suffixes of words
    _NotationRule("<", r"<([^<>\s]+)>(?= ?\[[^\w\s])", r"\1"),
    _NotationRule("[", r"\[(?:[/*!?<>-]+\d?|(?:[:=%+^*-]|=[!?]|::) [^\[\]]{0,300}|x \d+)\]", " "),
    _NotationRule("+", r"(?<!\S)\+[./?!\"^<,+]+(?!\S)", " "),
    _NotationRule("&", rf"(?<!\S)&[-+~](?={_LETTER})", ""),
    _NotationRule("@", rf"(?<={_LETTER})@[a-z](?::\w+)?(?![\w-]|\.\w)", ""),
    # Symbols for delivery and overlap, around or inside a word
    _NotationRule("<", r"<<[^<>]{1,60}>(?!>)", " "),
    _NotationRule("[", r"(?<!\S)\[\d(?= )|(?<= )\d\](?!\S)|[⌈⌊]\d(?= )", " "),
    _NotationRule("[", r"(?<!\S)\S*\w[\[\]]\w\S*", _join_at_unpaired_bracket),
    _NotationRule("(", r"(?<=\w)\(h+\)", ""),
    _NotationRule("(", rf"(?<={_LETTER})\(({_LETTER}+)\)|\(({_LETTER}+)\)(?={_LETTER})", r"\1\2"),
    _NotationRule("↑↓", r"[↑↓⌈⌉⌊⌋]", ""),
    _NotationRule("°", rf"(?<![\d°])(?<!\d )°+(?![cf]\b)(?={_LETTER})|(?<={_LETTER})([.,?!:]*)°+", r"\1"),
    _NotationRule("£", rf"£(?={_LETTER})|(?<={_LETTER})£(?!\d)", ""),
    _NotationRule("=", rf"(?<!\S)=(?={_LETTER})|(?<={_LETTER})([.,?!:;]*)=(?!\S)|^=(?= )|(?<= )=$", r"\1"),
    _NotationRule("=", rf"(?<={_LETTER})=(?={_LETTER}{{2}})|(?<={_LETTER}{{2}})=(?={_LETTER})", " "),
]
_MAY_HAVE_NOTATION = re.compile(r"[(\[\]{<#_*&+@°£=↑↓⌈⌉⌊⌋]|[.·]h|\d:\d|xxx|yyy", re.IGNORECASE)


def has_conversation_notation(text: str) -> bool:
    """Return whether `text` has notation of conversation analysis, in which square brackets enclose speech."""
    return bool(_CONVERSATION_NOTATION.search(text))


def remove_overlap_brackets(text: str) -> str:
    """Remove the square brackets around each phrase that does not describe a noise or unintelligible speech."""

    def replace_match(match: re.Match[str]) -> str:
        return match[0] if rewrite_notation(match[0]).strip().startswith(("[", UNKNOWN_WORD)) else match[1]

    return re.sub(_BRACKETED_PHRASE, replace_match, text)


def rewrite_notation(text: str, letters: str = "", is_defined: Callable[[str], object] = lambda _: False) -> str:
    """Remove transcribers' notation, or replace it with non-speech tokens and <unk>.

    Args:
        text: A raw transcript.
        letters: Punctuation marks that the spelling uses as letters, and that are therefore not notation.
        is_defined: Whether a whitespace-delimited token is a lexicon entry, which is left unchanged.

    Returns:
        The rewritten transcript.
    """

    def replace_match(rule: _NotationRule, match: re.Match[str]) -> str:
        start = match.string.rfind(" ", 0, match.start()) + 1
        end = match.string.find(" ", match.end())
        if is_defined(match.string[start : end if end >= 0 else None]):
            return match[0]
        return match.expand(rule.replacement) if isinstance(rule.replacement, str) else rule.replacement(match)

    if not _MAY_HAVE_NOTATION.search(text):
        return text
    text = " ".join(text.split())
    # Brackets around the whole text may also enclose a phonetic transcription.
    is_speech = has_conversation_notation(text) or re.fullmatch(_BRACKETED_PHRASE, text)
    for rule in [*_RULES, _NotationRule("[", _BRACKETED_PHRASE, r"\1" if is_speech else _format_non_speech_token)]:
        if set(rule.characters).isdisjoint(letters):
            text = re.sub(rule.pattern, partial(replace_match, rule), text, flags=re.IGNORECASE)
    return text
