"""Reading and writing of ELAN .eaf files.

pympi builds the added tiers. A user's document is handled as plain XML, since pympi rejects some valid documents and
drops elements that it does not support, such as links to controlled vocabularies.
"""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pympi import Elan

from xenophone.files.annotations.elan_times import resolve_times
from xenophone.files.annotations.links import format_media_urls, resolve_media_urls
from xenophone.files.annotations.tiers import (
    Annotations,
    Interval,
    Tier,
    TierOrigin,
    compute_label_fingerprint,
    make_names_unique,
    normalise_tier,
)
from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.files.paths import fold_name
from xenophone.files.text import read_bytes

_FINGERPRINT_PREFIX = "xenophone:"  # a header property's name is this prefix and the tier's name
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_eaf(path: Path, encoding: str, media: Path | None = None) -> Annotations:
    """Read an ELAN file.

    Args:
        path: The .eaf file.
        encoding: Unused, since XML declares its encoding.
        media: The recording that times refer to, which selects the TIME_ORIGIN. The default is the first audio link.

    Returns:
        The tiers, and the candidate paths of the linked recordings.

    Raises:
        InputError: If the document is malformed. A broken reference only sets the error of the tiers that it affects.
    """
    root = _parse_document(path)
    try:
        media_paths = tuple(p for link in _list_media_links(root) for p in resolve_media_urls(link.attrib, path.parent))
        return Annotations(_read_tiers(root, _get_time_origin(root, path, media)), media_paths)
    except KeyError as error:
        reason = f"it needs {quote_text(str(error.args[0]))}, which is missing"
    except ValueError as error:
        reason = str(error)
    raise InputError(format_located_message(path, None, f"a damaged ELAN file: {reason}. Save it again from ELAN."))


def format_eaf(tiers: Sequence[Tier], seconds: float, media: Path, path: Path) -> str:
    """Format tiers as a new ELAN document.

    Args:
        tiers: The tiers. Duplicate names are made unique.
        seconds: The duration of the recording.
        media: The recording to link to.
        path: The output file, which the relative media link starts from.

    Returns:
        The XML text.
    """
    eaf = _build_document(make_names_unique(tiers, ()), seconds, 0, 0, 0)
    # Use the recording's date, so that the output is deterministic.
    eaf.adocument["DATE"] = datetime.fromtimestamp(int(media.stat().st_mtime) if media.exists() else 0, UTC).isoformat()
    mime_type = mimetypes.guess_type(media.name)[0] or "audio/"
    mime_type = (
        mime_type if mime_type in ("audio/x-wav", "video/mp4", "video/mpeg") else mime_type.partition("/")[0] + "/*"
    )
    eaf.media_descriptors.append({"MIME_TYPE": mime_type, **format_media_urls(media, path.parent)})
    eaf.header.update(MEDIA_FILE="", TIME_UNITS="milliseconds")
    return _serialise_document(Elan.to_adocument(eaf, pretty=False))


def add_tiers(
    base_path: Path, existing_tiers: Sequence[Tier], tiers: Sequence[Tier], seconds: float, media: Path, path: Path
) -> str:
    """Add tiers to a user's ELAN document, replacing the aligner's earlier tiers unless other tiers depend on them.

    Args:
        base_path: The user's .eaf file, which is not modified.
        existing_tiers: The tiers that were read from base_path.
        tiers: The tiers to add. One whose name is in use gets the suffix "(aligned)".
        seconds: The duration of the recording.
        media: The recording that times refer to.
        path: The output file, which the relative media links start from.

    Returns:
        The XML text.
    """
    root = _parse_document(base_path)
    header, time_order = root.findall("HEADER")[0], root.findall("TIME_ORDER")[0]
    replaced_names = {tier.name for tier in existing_tiers if tier.origin is not TierOrigin.USER} - {
        tier.parent for tier in existing_tiers
    }
    _remove_tiers(root, replaced_names)
    new_tiers = make_names_unique(tiers, {tier.name for tier in existing_tiers} - replaced_names, "aligned")
    last_ids = _find_max_id(root, "TIME_SLOT_ID"), _find_max_id(root, "ANNOTATION_ID")
    new_root = Elan.to_adocument(
        _build_document(new_tiers, seconds, _get_time_origin(root, base_path, media), *last_ids), pretty=False
    )
    for new_property in new_root.iter("PROPERTY"):
        for old_property in [
            old_property
            for old_property in header.iter("PROPERTY")
            if old_property.get("NAME") == new_property.get("NAME")
        ]:
            header.remove(old_property)
        header.append(new_property)
    time_order.extend(new_root.iter("TIME_SLOT"))
    existing_types = {type_element.get("LINGUISTIC_TYPE_ID") for type_element in root.iter("LINGUISTIC_TYPE")}
    elements = new_root.findall("TIER") + [
        element_type
        for element_type in new_root.iter("LINGUISTIC_TYPE")
        if element_type.get("LINGUISTIC_TYPE_ID") not in existing_types
    ]
    insert_index = 1 + max(index for index, element in enumerate(root) if element.tag in ("TIME_ORDER", "TIER"))
    root[insert_index:insert_index] = elements
    _update_links(root, base_path, media, path)
    return _serialise_document(root)


def _update_links(root: Element, base_path: Path, media: Path, path: Path) -> None:
    """Rewrite the media links of the document read from base_path, for a copy of it at path."""
    media_link, links = _find_media_link(root, base_path, media), _list_media_links(root)
    targets = {
        link: next(filter(os.path.isfile, resolve_media_urls(link.attrib, base_path.parent)), None) for link in links
    }
    if media_link is not None and not targets[media_link]:
        targets[media_link] = media
    elif not any(targets.values()):
        targets[links[0] if links else Element("MEDIA_DESCRIPTOR", MIME_TYPE="audio/*")] = media
    for link, target in targets.items():
        if target:
            link.attrib.pop("RELATIVE_MEDIA_URL", None)
            link.attrib.update(format_media_urls(target, path.parent))
        if link not in links:
            root.findall("HEADER")[0].insert(0, link)


def _parse_document(path: Path) -> Element:
    try:
        root = ElementTree.fromstring(read_bytes(path))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(
            format_located_message(path, None, f"not a whole ELAN file ({error}). Save it again from ELAN.")
        ) from None
    if root.tag != "ANNOTATION_DOCUMENT" or root.find("HEADER") is None or root.find("TIME_ORDER") is None:
        raise InputError(
            format_located_message(path, None, f"XML of another type ({root.tag}), or without a header or times.")
        )
    if root.find("/".join("*" * 8)) is not None:
        raise InputError(
            format_located_message(path, None, "its XML is nested more deeply than ELAN's. Save it again from ELAN.")
        )
    return root


def _list_media_links(root: Element) -> list[Element]:
    """Return the MEDIA_DESCRIPTOR elements, audio before video."""
    return sorted(root.iter("MEDIA_DESCRIPTOR"), key=lambda link: not link.get("MIME_TYPE", "").startswith("audio"))


def _find_media_link(root: Element, path: Path, media: Path) -> Element | None:
    """Return the link to media, or else to a file of the same name, or else of the same stem."""
    candidates = [
        (link, target) for link in _list_media_links(root) for target in resolve_media_urls(link.attrib, path.parent)
    ]
    for get_key in os.path.realpath, lambda file: fold_name(file.name), lambda file: fold_name(file.stem):
        media_key = get_key(media)
        for link, target in candidates:
            if get_key(target) == media_key:
                return link
    return None


def _get_time_origin(root: Element, path: Path, media: Path | None) -> float:
    """Return the time in media, in seconds, that corresponds to ELAN's time 0."""
    origins = {link: int(link.get("TIME_ORIGIN") or 0) / 1000 for link in _list_media_links(root)}
    if media and len(set(origins.values())) > 1:
        if (media_link := _find_media_link(root, path, media)) is not None:
            return origins[media_link]
        audio_links = [link for link in origins if link.get("MIME_TYPE", "").startswith("audio")]
        if len({origins[link] for link in audio_links}) != 1:
            message = f"its media links have different offsets (TIME_ORIGIN), and none is to {quote_text(media.name)}."
            raise InputError(
                format_located_message(path, None, f"{message} Add that recording in ELAN under Edit > Linked Files.")
            )
    return next(iter(origins.values()), 0)


def _read_tiers(root: Element, time_origin: float) -> list[Tier]:
    times = resolve_times(root)
    properties = {element_property.get("NAME"): element_property.text for element_property in root.iter("PROPERTY")}
    vocabulary_types = {
        element.get("LINGUISTIC_TYPE_ID")
        for element in root.iter("LINGUISTIC_TYPE")
        if element.get("CONTROLLED_VOCABULARY_REF")
    }

    def create_interval(annotation_id: str, text: str) -> Interval:
        start, end = times.spans.get(annotation_id, (0, 0))
        return Interval(time_origin + start / 1000, time_origin + end / 1000, text)

    tiers = []
    for element in root.iter("TIER"):
        labels = {a.attrib["ANNOTATION_ID"]: a.findtext("ANNOTATION_VALUE", "") for a in element.findall("*/*")}
        labelled = sorted((create_interval(key, text), key) for key, text in labels.items() if text.strip())
        intervals = [interval for interval, _ in labelled]
        texts_by_anchor = defaultdict(list)
        for interval, key in labelled:
            texts_by_anchor[times.anchor_ids.get(key, key)].append(interval.text)
        joined_intervals = [create_interval(key, " ".join(texts)) for key, texts in texts_by_anchor.items()]
        name, linguistic_type, origin = (
            element.attrib["TIER_ID"],
            element.get("LINGUISTIC_TYPE_REF", ""),
            TierOrigin.USER,
        )
        if checksum := properties.get(_FINGERPRINT_PREFIX + name):
            origin = (
                TierOrigin.ALIGNED if checksum == str(compute_label_fingerprint(intervals)) else TierOrigin.CORRECTED
            )
        tiers.append(
            Tier(
                name,
                intervals,
                speaker=element.get("PARTICIPANT", "").strip(),
                linguistic_type=linguistic_type,
                parent=element.get("PARENT_REF", ""),
                origin=origin,
                has_controlled_vocabulary=linguistic_type in vocabulary_types,
                joined_intervals=tuple(joined_intervals) if joined_intervals != intervals else (),
                error=next((times.errors[key] for _, key in labelled if key in times.errors), ""),
            )
        )
    return tiers


def _remove_tiers(root: Element, names: set[str]) -> None:
    """Remove the named tiers, their fingerprints, and the time slots that only they refer to."""

    def list_referenced_slots() -> set[str | None]:
        return {a.get(end) for a in root.iter("ALIGNABLE_ANNOTATION") for end in ("TIME_SLOT_REF1", "TIME_SLOT_REF2")}

    slots_before, property_names = list_referenced_slots(), {_FINGERPRINT_PREFIX + name for name in names}
    root[:] = [element for element in root if element.get("TIER_ID") not in names]
    unused_slots = slots_before - list_referenced_slots()
    for section in root.findall("HEADER") + root.findall("TIME_ORDER"):
        section[:] = [
            e for e in section if e.get("NAME") not in property_names and e.get("TIME_SLOT_ID") not in unused_slots
        ]


def _find_max_id(root: Element, attribute: str) -> int:
    """Return the highest number in any value of attribute, or 0."""
    numbers = (re.sub("[^0-9]", "", element.get(attribute, ""))[-18:] for element in root.iter())
    return max(map(int, filter(None, numbers)), default=0)


def _build_document(
    tiers: Sequence[Tier], seconds: float, time_origin: float, last_slot_id: int, last_annotation_id: int
) -> Elan.Eaf:
    eaf = Elan.Eaf(author="")
    eaf.remove_tier("default")
    eaf.maxts, eaf.maxaid, eaf.properties, eaf.linguistic_types = (
        max(1, last_slot_id),
        max(1, last_annotation_id),
        [],
        {},
    )
    for tier in tiers:
        name, linguistic_type = (
            _sanitise_text(tier.name),
            "transcription" if tier.origin is TierOrigin.USER else "xenophone-alignment",
        )
        eaf.add_linguistic_type(linguistic_type)
        eaf.add_tier(name, linguistic_type, part=_sanitise_text(tier.speaker) or None)
        written_intervals = []
        for start, end, text in normalise_tier(tier, time_origin, seconds).intervals:
            if (start_ms := round((start - time_origin) * 1000)) < (end_ms := round((end - time_origin) * 1000)):
                written_intervals.append(Interval(start_ms, end_ms, _sanitise_text(text)))
                eaf.add_annotation(name, *written_intervals[-1])
        if tier.origin is not TierOrigin.USER:
            eaf.add_property(_FINGERPRINT_PREFIX + name, compute_label_fingerprint(written_intervals, tier.origin))
    eaf.add_property("lastUsedAnnotationId", eaf.maxaid)
    return eaf


def _sanitise_text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)


def _serialise_document(root: Element) -> str:
    ElementTree.indent(root, "    ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
