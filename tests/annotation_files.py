"""ELAN and Praat files as their programs write them, and the rules of the EAF schema."""

import re
from xml.etree import ElementTree

from praatio.utilities import textgrid_io

FIELDWORK_EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2020-01-01T10:00:00+01:00" FORMAT="3.0" VERSION="3.0">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/Users/me/talk.wav" MIME_TYPE="audio/x-wav" RELATIVE_MEDIA_URL="./talk.wav"/>
<PROPERTY NAME="lastUsedAnnotationId">14</PROPERTY>
</HEADER>
<TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="500"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="1500"/>
<TIME_SLOT TIME_SLOT_ID="ts3" TIME_VALUE="2000"/><TIME_SLOT TIME_SLOT_ID="ts4"/>
<TIME_SLOT TIME_SLOT_ID="ts5" TIME_VALUE="3000"/>
</TIME_ORDER>
<TIER LINGUISTIC_TYPE_REF="ref" PARTICIPANT="Ann" TIER_ID="ref@A">[a1 ts1 ts2 talk.001]</TIER>
<TIER LINGUISTIC_TYPE_REF="same" PARENT_REF="ref@A" PARTICIPANT="Ann" TIER_ID="tx@A">{a2 a1 - guten Tag}</TIER>
<TIER LINGUISTIC_TYPE_REF="same" PARENT_REF="tx@A" TIER_ID="ft@A">{a3 a2 - good day}</TIER>
<TIER LINGUISTIC_TYPE_REF="parts" PARENT_REF="tx@A" TIER_ID="wd@A">{a5 a2 a4 Tag}{a4 a2 - guten}</TIER>
<TIER LINGUISTIC_TYPE_REF="same" PARENT_REF="wd@A" TIER_ID="ps@A"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a6" ANNOTATION_REF="a5" CVE_REF="noun"><ANNOTATION_VALUE>N</ANNOTATION_VALUE>
</REF_ANNOTATION></ANNOTATION></TIER>
<TIER LINGUISTIC_TYPE_REF="ref" TIER_ID="tx@B">[a7 ts3 ts5 ja &amp; nein]</TIER>
<TIER LINGUISTIC_TYPE_REF="times" PARENT_REF="tx@B" TIER_ID="wd@B">[a8 ts3 ts4 ja][a9 ts4 ts5 nein]</TIER>
<TIER LINGUISTIC_TYPE_REF="ref" TIER_ID="notes">[a14 ts1 ts5 a door slams]</TIER>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="ref" TIME_ALIGNABLE="true"/>
<LINGUISTIC_TYPE CONSTRAINTS="Symbolic_Association" LINGUISTIC_TYPE_ID="same" TIME_ALIGNABLE="false"/>
<LINGUISTIC_TYPE CONSTRAINTS="Symbolic_Subdivision" LINGUISTIC_TYPE_ID="parts" TIME_ALIGNABLE="false"/>
<LINGUISTIC_TYPE CONSTRAINTS="Time_Subdivision" LINGUISTIC_TYPE_ID="times" TIME_ALIGNABLE="true"/>
<LANGUAGE LANG_ID="und"/>
<CONSTRAINT STEREOTYPE="Symbolic_Association"/><CONSTRAINT STEREOTYPE="Symbolic_Subdivision"/>
<CONSTRAINT STEREOTYPE="Time_Subdivision"/>
<CONTROLLED_VOCABULARY CV_ID="classes">
<CV_ENTRY_ML CVE_ID="noun"><CVE_VALUE LANG_REF="und">N</CVE_VALUE></CV_ENTRY_ML></CONTROLLED_VOCABULARY>
</ANNOTATION_DOCUMENT>
"""
_ANNOTATION = '<ANNOTATION><{0} ANNOTATION_ID="\\1" {1}><ANNOTATION_VALUE>\\4</ANNOTATION_VALUE></{0}></ANNOTATION>'
for _shorthand, _tag, _attributes in (
    (r"\[(a\d+) (\S+) (\S+) (.*?)\]", "ALIGNABLE_ANNOTATION", r'TIME_SLOT_REF1="\2" TIME_SLOT_REF2="\3"'),
    (r"\{(a\d+) (\S+) (\S+) (.*?)\}", "REF_ANNOTATION", r'ANNOTATION_REF="\2" PREVIOUS_ANNOTATION="\3"'),
):
    FIELDWORK_EAF = re.sub(_shorthand, _ANNOTATION.format(_tag, _attributes), FIELDWORK_EAF).replace(
        ' PREVIOUS_ANNOTATION="-"', ""
    )

_ELEMENT_ORDER = (
    "(LICENSE )*HEADER TIME_ORDER (TIER )*(LINGUISTIC_TYPE )*(LOCALE )*(LANGUAGE )*(CONSTRAINT )*"
    "(CONTROLLED_VOCABULARY )*(LEXICON_REF )*(REF_LINK_SET )*(EXTERNAL_REF )*"
)
_REFERENCES = {
    "TIME_SLOT_ID": ("TIME_SLOT_REF1", "TIME_SLOT_REF2"),
    "ANNOTATION_ID": ("ANNOTATION_REF", "PREVIOUS_ANNOTATION"),
    "TIER_ID": ("PARENT_REF",),
    "LINGUISTIC_TYPE_ID": ("LINGUISTIC_TYPE_REF",),
    "STEREOTYPE": ("CONSTRAINTS",),
}
_REQUIRED_ATTRIBUTES = {
    "ANNOTATION_DOCUMENT": {"AUTHOR", "DATE", "VERSION"},
    "MEDIA_DESCRIPTOR": {"MEDIA_URL", "MIME_TYPE"},
    "TIER": {"TIER_ID", "LINGUISTIC_TYPE_REF"},
    "ALIGNABLE_ANNOTATION": {"ANNOTATION_ID", "TIME_SLOT_REF1", "TIME_SLOT_REF2"},
}


def validate_eaf(path):
    """Assert the EAF schema's element order, required attributes, types, unique ids and references. Return the root."""
    root = ElementTree.parse(path).getroot()
    assert re.fullmatch(_ELEMENT_ORDER, "".join(f"{element.tag} " for element in root))
    header = "".join(f"{element.tag} " for element in root.find("HEADER"))
    assert re.fullmatch("(MEDIA_DESCRIPTOR )*(LINKED_FILE_DESCRIPTOR )*(PROPERTY )*", header)
    assert all(element.attrib.keys() >= _REQUIRED_ATTRIBUTES.get(element.tag, set()) for element in root.iter())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?", root.get("DATE"))
    assert all(slot.get("TIME_VALUE", "0").isdecimal() for slot in root.iter("TIME_SLOT"))
    assert all(
        [child.tag for child in annotation] == ["ANNOTATION_VALUE"] for annotation in root.findall("TIER/ANNOTATION/*")
    )
    for key, references in _REFERENCES.items():
        ids = [element.get(key) for element in root.iter() if key in element.attrib]
        assert len(set(ids)) == len(ids)
        assert {element.get(name) for element in root.iter() for name in references} - {None} <= set(ids)
    return root


def format_textgrid(tiers, seconds=3, form="long_textgrid"):
    """Format tiers, each a pair of a name and entries, as a TextGrid. Entries of two fields are points."""
    entries = [
        {"class": "TextTier" if items and len(items[0]) == 2 else "IntervalTier", "name": name, "entries": list(items)}
        | {"xmin": 0, "xmax": seconds}
        for name, items in tiers
    ]
    return textgrid_io.getTextgridAsStr({"xmin": 0, "xmax": seconds, "tiers": entries}, form, True)
