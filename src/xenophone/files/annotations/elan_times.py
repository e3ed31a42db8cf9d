"""Resolution of an ELAN document's time slots and references into a time span for each annotation."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from xml.etree.ElementTree import Element

from xenophone.files.errors import quote_text

MAX_TIER_DEPTH = 100  # of tiers that depend on tiers

Span = tuple[float, float]


@dataclass
class AnnotationTimes:
    """The resolved times of a document. Each mapping is keyed by ANNOTATION_ID."""

    spans: dict[str, Span] = field(default_factory=dict)  # milliseconds
    anchor_ids: dict[str, str] = field(default_factory=dict)  # the time-aligned ancestor of a reference annotation
    errors: dict[str, str] = field(default_factory=dict)  # why the span is missing or unreliable


def resolve_times(root: Element) -> AnnotationTimes:
    """Compute the span of each annotation. Subdivisions without times divide their parent's span evenly, as in ELAN.

    Args:
        root: The ANNOTATION_DOCUMENT element.

    Returns:
        The span, anchor and error of each annotation.

    Raises:
        KeyError: If a required attribute is missing.
        ValueError: If the parent references of the tiers form a cycle.
    """
    slot_times, times = dict[str, float](), AnnotationTimes()
    for slot in root.iter("TIME_SLOT"):
        if (value := slot.get("TIME_VALUE")) is not None:
            slot_times[slot.attrib["TIME_SLOT_ID"]] = float(int(value))
    for tier in _sort_tiers_by_depth(root):
        _resolve_alignable_annotations(tier, slot_times, times)
        _resolve_reference_annotations(tier, times)
    return times


def _resolve_alignable_annotations(tier: Element, slot_times: dict[str, float], times: AnnotationTimes) -> None:
    slots = {
        annotation.attrib["ANNOTATION_ID"]: (annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"])
        for annotation in tier.iter("ALIGNABLE_ANNOTATION")
    }
    next_slots = dict(slots.values())
    for first_slot in [slot for slot in next_slots if slot in slot_times]:
        chain = [first_slot, next_slots.pop(first_slot)]
        while chain[-1] not in slot_times and chain[-1] in next_slots:
            chain.append(next_slots.pop(chain[-1]))
        if chain[-1] in slot_times:
            boundaries = _divide_span((slot_times[first_slot], slot_times[chain[-1]]), len(chain) - 1)
            slot_times.update(zip(chain[1:-1], boundaries[1:], strict=False))
    for key, (start, end) in slots.items():
        if start in slot_times and end in slot_times:
            times.spans[key] = slot_times[start], slot_times[end]
        else:
            times.errors[key] = (
                f"time slot {quote_text(end if start in slot_times else start)} is missing or has no time"
            )


def _resolve_reference_annotations(tier: Element, times: AnnotationTimes) -> None:
    children = defaultdict(list)
    for annotation in tier.iter("REF_ANNOTATION"):
        children[annotation.attrib["ANNOTATION_REF"]].append(annotation)
    for parent_id, annotations in children.items():
        keys = [annotation.attrib["ANNOTATION_ID"] for annotation in annotations]
        successors = {a.get("PREVIOUS_ANNOTATION") or None: key for a, key in zip(annotations, keys, strict=True)}
        chain, error = list[str](), times.errors.get(parent_id, "")
        while key := successors.pop(chain[-1] if chain else None, ""):
            chain.append(key)
        if len(chain) == len(keys):
            keys = chain
        elif len(keys) > 1 and any(
            a.get("PREVIOUS_ANNOTATION") not in (None, "", *keys[:i]) for i, a in enumerate(annotations)
        ):
            # Otherwise the document order agrees with every reference, as when ELAN saves two chains.
            error = f"the PREVIOUS_ANNOTATION chain under annotation {quote_text(parent_id)} is broken"
        if parent_id in times.spans:
            times.spans.update(zip(keys, pairwise(_divide_span(times.spans[parent_id], len(keys))), strict=True))
        else:
            error = error or f"annotation {quote_text(parent_id)} is missing"
        times.anchor_ids |= dict.fromkeys(keys, times.anchor_ids.get(parent_id, parent_id))
        if error:
            times.errors |= dict.fromkeys(keys, error)


def _divide_span(span: Span, count: int) -> list[float]:
    return [span[0] + (span[1] - span[0]) * index / count for index in range(count + 1)]


def _sort_tiers_by_depth(root: Element) -> list[Element]:
    parents = {tier.get("TIER_ID"): tier.get("PARENT_REF") for tier in root.iter("TIER")}

    def get_depth(tier: Element) -> int:
        name = tier.get("TIER_ID")
        for depth in range(MAX_TIER_DEPTH):
            if not (name := parents.get(name)):
                return depth
        raise ValueError(f"its tiers depend on each other in a cycle, or more than {MAX_TIER_DEPTH} deep")

    return sorted(root.iter("TIER"), key=get_depth)
