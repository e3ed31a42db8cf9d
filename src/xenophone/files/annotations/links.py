"""Links from an annotation file to its recording, under POSIX and Windows path rules.

ELAN's links look like file URLs but are not percent-encoded, so Path.as_uri and Path.from_uri do not apply.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from urllib.parse import quote, unquote

from xenophone.files.paths import make_relative_path

_INVALID_IN_XML = re.compile("[\x00-\x1f\udc80-\udcff]")


def format_media_urls(media_path: PurePath, directory: PurePath) -> dict[str, str]:
    """Format the URL attributes of an ELAN MEDIA_DESCRIPTOR.

    Args:
        media_path: The recording.
        directory: The directory of the ELAN file.

    Returns:
        MEDIA_URL, and RELATIVE_MEDIA_URL unless media_path is on another drive. Only characters that are invalid in XML
        are percent-encoded.
    """
    absolute_path = os.path.abspath(media_path).replace(os.sep, "/")  # noqa: PTH100 (keeps symbolic links' names)
    relative_path = make_relative_path(media_path, directory)
    urls = {
        "MEDIA_URL": f"file:{absolute_path}"
        if absolute_path.startswith("//")
        else f"file:///{absolute_path.removeprefix('/')}"
    }
    if relative_path != absolute_path:
        urls["RELATIVE_MEDIA_URL"] = relative_path if relative_path.startswith("../") else f"./{relative_path}"
    return {
        name: _INVALID_IN_XML.sub(lambda match: quote(match[0], errors="surrogateescape"), url)
        for name, url in urls.items()
    }


def resolve_media_urls[P: PurePath](attributes: Mapping[str, str], directory: P) -> Iterator[P]:
    """Resolve the URLs of an ELAN MEDIA_DESCRIPTOR to candidate paths.

    Each URL is tried literally and then percent-decoded, since other programs and xenophone 0.2 encode them.

    Args:
        attributes: The attributes of the descriptor.
        directory: The directory of the ELAN file. Its class determines the path rules.

    Yields:
        In order of likelihood: the relative URL, the file name within directory, and the absolute URL.
    """

    def list_spellings(name: str) -> list[str]:
        url = attributes.get(name, "")
        spellings = (text.replace("\\", "/") for text in (url, unquote(url, errors="surrogateescape")))
        return list(dict.fromkeys(text for text in spellings if text and "\0" not in text))

    for url in list_spellings("RELATIVE_MEDIA_URL"):
        yield directory / re.sub(r"^file:/*(?=\.)|^file:(//)?|^/(?=\.)", "", url)
    urls = list_spellings("MEDIA_URL")
    yield from (directory / name for url in urls if (name := url.rpartition("/")[2]))
    for url in urls:
        location = re.sub(r"^file:(//localhost(?=/)|//(?=/))?", "", url)
        path = directory.with_segments(re.sub(r"^/+(?=[A-Za-z]:)", "", location))
        if path.root != "//" and (path.is_absolute() or ":" not in location):  # POSIX has no UNC paths or drives
            yield directory / path
