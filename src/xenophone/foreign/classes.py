"""Replaces the class members of a trained model, such as this week's titles, without retraining."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from xenophone.acoustic.model_directory import CLASSES_DIRECTORY, OVERRIDES_FILE, TEMPLATE_FILE, Model
from xenophone.files.errors import InputError, quote_text, raise_problems
from xenophone.files.text import decode_text, read_bytes
from xenophone.foreign.members import find_lexicon_tags, get_languages_by_tag, read_members, read_overrides
from xenophone.foreign.rules import ForeignRuleSet
from xenophone.foreign.words import (
    ForeignPronouncer,
    get_host_tag,
    open_model_files,
    predict_tagged_pronunciations,
    read_stored_rules,
)
from xenophone.language.arpa import read_arpa
from xenophone.language.classes import ClassMember, expand_classes, find_member_files, parse_class_name
from xenophone.language.wordgraph import (
    WordGraph,
    build_union_graph,
    is_tag,
    read_word_graph,
    word_list,
    write_word_graph,
)
from xenophone.phonetics.symbols import (
    NON_SPEECH,
    add_default_tag,
    get_language_tag,
    normalise_word,
    set_language_tag,
    strip_language_tag,
)

logger = logging.getLogger(__name__)


def _add_g2p_entries(model: Model, rules: ForeignRuleSet, words: Iterable[str]) -> Model:
    """Add G2P entries for `words`. An untagged word that no lexicon has gets an entry in every language."""
    lang, missing_words = model.lang, set[str]()
    for word in words:
        if get_language_tag(word) or not find_lexicon_tags(word, lang):
            missing_words.update(
                [word]
                if get_language_tag(word)
                else (set_language_tag(word, tag) for tag in get_languages_by_tag(lang))
            )
    # Sort by language, because switching eSpeak's voice is slow.
    sorted_words = sorted(missing_words - lang.lexicon.keys(), key=lambda word: (get_language_tag(word), word))
    predictions = {word: predict_tagged_pronunciations(lang, word, get_language_tag(word)) for word in sorted_words}
    if model.acoustic.scorer.describes_phones:  # then no phone needs replacing by its nearest
        model = model.extend_phone_set(
            strip_language_tag(p) for variants in predictions.values() for variant in variants for p in variant.phones
        )
    pronouncer = ForeignPronouncer(lang, rules, model.acoustic.lexicon_phones - set(NON_SPEECH))
    entries = {
        word: entry for word, variants in predictions.items() if (entry := pronouncer.build_entry(word, variants))
    }
    return replace(model, lang=replace(lang, lexicon=lang.lexicon | entries))


def add_class_members(
    model: Model, rules: ForeignRuleSet, template: WordGraph, classes: Mapping[str, Sequence[ClassMember]]
) -> Model:
    """Give a model the word graph of a template with its classes expanded.

    Args:
        model: The model.
        rules: The rules for foreign pronunciations.
        template: A word graph with classes such as $title. Its untagged words are in the host language.
        classes: The members of each class in `template`.

    Returns:
        The model with the new graph, and with G2P entries for the new words.

    Raises:
        InputError: If a word of a member has no pronunciation.
    """
    host = get_host_tag(model.lang)
    template_words = tuple(
        w if parse_class_name(w) or get_language_tag(w) else set_language_tag(normalise_word(w), host)
        for w in template.words
    )
    members_by_word = {
        word: member
        for members in classes.values()
        for member in members
        for reading in member.readings
        for word in reading
    }
    model = _add_g2p_entries(
        model, rules, [*(word for word in template_words if not parse_class_name(word)), *members_by_word]
    )
    lang = model.lang
    raise_problems(
        [
            f"{getattr(member.text, 'origin', member.text)}: "
            f"{quote_text(strip_language_tag(word))} has no pronunciation. "
            "Write it as it is pronounced, or add it to a lexicon."
            for word, member in members_by_word.items()
            if word not in lang.lexicon and (get_language_tag(word) or not find_lexicon_tags(word, lang))
        ]
    )
    return replace(model, words=expand_classes(replace(template, words=template_words), classes))


def _read_template(model: Model) -> WordGraph | None:
    """Return the model's word graph before its classes were expanded, or None if it has no classes."""
    if TEMPLATE_FILE not in model.files:
        return None
    with TemporaryDirectory() as directory:
        (path := Path(directory, TEMPLATE_FILE)).write_bytes(model.files[TEMPLATE_FILE])
        return read_word_graph(path)


def _pack_template(template: WordGraph) -> bytes:
    """Return the content of TEMPLATE_FILE."""
    with TemporaryDirectory() as directory:
        write_word_graph(path := Path(directory, TEMPLATE_FILE), template)
        return read_bytes(path)


def join_class_files(models: Sequence[Model], tags: Sequence[str]) -> dict[str, bytes]:
    """Combine the classes of monolingual models, so that `set_classes` can update the model that joins them.

    Args:
        models: The models. One without classes contributes its word graph.
        tags: The language tag of each model.

    Returns:
        The joined model's class files by name, or none if no model has classes. Classes of the same name become one.
    """
    if not any(TEMPLATE_FILE in model.files for model in models):
        return {}
    templates, files = [], dict[str, bytes]()
    for model, tag in zip(models, tags, strict=True):
        template = _read_template(model) or model.words
        words = (
            word if parse_class_name(word) or is_tag(word) else add_default_tag(model.lang.get_key(word), tag)
            for word in template.words
        )
        templates.append(replace(template, words=tuple(words)))
        for name, content in model.files.items():
            if name.startswith(f"{CLASSES_DIRECTORY}/"):
                files[name] = files.get(name, b"") + decode_text(content, name).rstrip().encode() + b"\n"
    return files | {TEMPLATE_FILE: _pack_template(build_union_graph(templates))}


def set_classes(
    model_path: Path,
    output_directory: Path,
    name: str = "title",
    members: Path | None = None,
    classes: Path | None = None,
    lm: Path | None = None,
    override: Path | None = None,
    encoding: str = "utf-8",
) -> None:
    """Write a copy of a model with new class members. Whatever is not given is taken from the model.

    Args:
        model_path: The model directory or exported model.
        output_directory: The model directory to write.
        name: The class that `members` is for. If there is no n-gram at all, an utterance is one member of it.
        members: A file with one member of the class `name` per line.
        classes: A directory with a NAME.txt of members for each class.
        lm: An ARPA n-gram with classes such as $title.
        override: A file of tagged words, such as die@en, that sets their language.
        encoding: The character encoding of the given files.

    Raises:
        InputError: If an input is invalid, a class has no members, or the n-gram does not have the class of `members`.
    """
    model, name = Model.load(model_path), name.lower().lstrip("$")
    given_files = find_member_files(classes) | ({name: members} if members else {})
    with open_model_files(model, model_path) as model_directory:
        template = read_arpa(lm, encoding).to_graph() if lm else _read_template(model) or word_list([f"${name}"])
        required_classes = set(filter(None, map(parse_class_name, template.words)))
        if members and name not in required_classes:
            raise InputError(f"The language model has no ${name}. Write it in the sentences, or name another --class.")
        files = (
            find_member_files(model_directory / CLASSES_DIRECTORY)
            if (model_directory / CLASSES_DIRECTORY).is_dir()
            else {}
        ) | given_files
        raise_problems(
            [
                f"${class_name} has no members. Give --members, or {class_name}.txt in --classes."
                for class_name in sorted(required_classes - set(files))
            ]
        )
        overrides = (
            read_overrides(model_directory / OVERRIDES_FILE, model.lang) if OVERRIDES_FILE in model.files else {}
        )
        overrides = read_overrides(override, model.lang, encoding) if override else overrides
        members_by_class = {
            class_name: read_members(
                files[class_name], model.lang, overrides, encoding if class_name in given_files else "utf-8"
            )
            for class_name in sorted(required_classes)
        }
        updated_model = add_class_members(
            model, read_stored_rules(model_directory, model.lang), template, members_by_class
        )
    lines_by_file = {
        f"{CLASSES_DIRECTORY}/{key}.txt": [member.text for member in entries]
        for key, entries in members_by_class.items()
    }
    lines_by_file[OVERRIDES_FILE] = [set_language_tag(word, tag) for word, tag in overrides.items()]
    stored_files = {file: "".join(f"{line}\n" for line in lines).encode() for file, lines in lines_by_file.items()}
    if model.words.words and not lm and TEMPLATE_FILE not in model.files:
        logger.warning("The new model recognises only the members. For sentences with $%s in them, give --lm.", name)
    stored_files[TEMPLATE_FILE] = _pack_template(template)
    replace(updated_model, files={**model.files, **stored_files}).save(output_directory)
    sizes = ", ".join(f"{len(entries)} of ${key}" for key, entries in members_by_class.items())
    logger.info(
        "%s: %s; %d G2P pronunciations.",
        output_directory,
        sizes,
        len(updated_model.lang.lexicon) - len(model.lang.lexicon),
    )
