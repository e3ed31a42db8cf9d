"""Text input. All readers use this module, so they agree on encodings, line endings and Unicode normalisation."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import webencodings

from xenophone.files.errors import InputError, format_located_message, quote_text

_BINARY_SIGNATURES = {  # pattern of the first bytes -> description of the file type
    rb"PK\x03\x04": "a zip archive, or a Word, Excel or OpenDocument file",
    rb"\xd0\xcf\x11\xe0": "an old Word or Excel file",
    rb"%PDF-": "a PDF file",
    rb"\{\\rtf": "a rich text (RTF) file",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "a compressed file",
    rb"RIFF....(WAVE|AVI )|fLaC|OggS|ID3[\x02-\x04]|NIST_1A|FORM....AIF|\0...ftyp|\x1aE\xdf\xa3": "a recording",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"ooBinaryFile": "a binary Praat file",
    rb"\xff\xfe\0\0|\0\0\xfe\xff|([^\0].\0\0){2}|(\0\0.[^\0]){2}": "UTF-32",
}
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")


def read_bytes(path: Path) -> bytes:
    """Read a binary file.

    Args:
        path: The file.

    Returns:
        Its content.

    Raises:
        InputError: If path cannot be read.
    """
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(format_located_message(path, None, f"{error.strerror}. Check the path.")) from None


def validate_file_size(path: Path, max_megabytes: int) -> None:
    """Check the size of a file whose type is always small, to reject a wrong file before it is parsed.

    Args:
        path: The file. A path that is not a regular file is accepted.
        max_megabytes: The size limit, in units of 2**20 bytes.

    Raises:
        InputError: If the file is larger than max_megabytes.
    """
    if path.is_file() and path.stat().st_size > max_megabytes << 20:
        raise InputError(
            format_located_message(
                path, None, f"larger than {max_megabytes} MB, the limit for its file type. Check or split it."
            )
        )


def decode_text(data: bytes, origin: Path | str, encoding: str = "utf-8", compose: bool = True) -> str:
    """Decode the content of a text file.

    Args:
        data: The encoded text.
        origin: The file's path or another label, for error messages.
        encoding: The character encoding, which a byte-order mark overrides.
        compose: Whether to normalise to NFC. Text with file names must keep its normalisation form.

    Returns:
        The text with LF line endings.

    Raises:
        InputError: If encoding is unknown, or data is not text in that encoding.
    """
    try:
        text: str = webencodings.decode(data, encoding, errors="strict")[0]
    except LookupError:
        raise InputError(f"Unknown encoding {quote_text(encoding)}. Try utf-8, iso-8859-1 or iso-8859-2.") from None
    except UnicodeDecodeError as error:
        if file_type := _detect_file_type(data):
            raise _build_file_type_error(origin, file_type) from None
        line_number = error.object.count(b"\n", 0, error.start) + 1
        message = (
            f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding}. Save the file as UTF-8, "
            "or name its character set in the encoding setting, such as --encoding iso-8859-1."
        )
        raise InputError(format_located_message(origin, line_number, message)) from None
    if (
        "\0" in text
        or len(_CONTROL_CHARACTER.findall(text[:100])) > len(text[:100]) / 4
        or text.startswith(("{\\rtf", "%PDF-"))
    ):
        raise _build_file_type_error(origin, _detect_file_type(data) or "a binary file")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text) if compose else text


def _detect_file_type(data: bytes) -> str:
    """Describe the type of a file that failed to decode, or return an empty string if it appears to be text."""
    head = data[:1024]
    if file_type := next(
        (name for signature, name in _BINARY_SIGNATURES.items() if re.match(signature, head, re.DOTALL)), ""
    ):
        return file_type
    # In UTF-16 the high bytes identify the script, so they have few distinct values, and are zero for ASCII.
    high_bytes, low_bytes = sorted((head[0::2], head[1::2]), key=lambda half: (-half.count(0), len(set(half))))
    if (
        high_bytes.count(0) > 4 * low_bytes.count(0) + len(high_bytes) // 30
        or len(set(high_bytes)) == 1 < len(high_bytes)
    ) and min(high_bytes) < 32:
        return "" if head.startswith((b"\xff\xfe", b"\xfe\xff")) else "UTF-16 without a byte-order mark"
    return "a binary file" if 0 in head else ""


def _build_file_type_error(origin: Path | str, file_type: str) -> InputError:
    return InputError(
        format_located_message(origin, None, f"this is {file_type}. Check the path, or save it as plain text in UTF-8.")
    )


def read_text(path: Path, encoding: str = "utf-8", compose: bool = True) -> str:
    """Read a text file.

    Args:
        path: The file.
        encoding: The character encoding, which a byte-order mark overrides.
        compose: Whether to normalise to NFC.

    Returns:
        The text with LF line endings.

    Raises:
        InputError: If path is unreadable, or is not text in that encoding.
    """
    return decode_text(read_bytes(path), path, encoding, compose)


def read_head(path: Path) -> str:
    """Read the start of a file, for format detection.

    Args:
        path: The file.

    Returns:
        The first 4096 bytes as text, with invalid bytes replaced, or an empty string if path is unreadable.
    """
    try:
        with path.open("rb") as file:
            return str(webencodings.decode(file.read(4096), "utf-8")[0])
    except OSError:
        return ""


def read_lines(path: Path, encoding: str = "utf-8", compose: bool = True) -> Iterator[tuple[int, str]]:
    """Read the non-blank lines of a text file.

    Args:
        path: The file.
        encoding: The character encoding, which a byte-order mark overrides.
        compose: Whether to normalise to NFC.

    Yields:
        The line number from 1, and the line without surrounding whitespace.

    Raises:
        InputError: If path is unreadable, or is not text in that encoding.
    """
    for line_number, line in enumerate(read_text(path, encoding, compose).split("\n"), 1):
        if stripped := line.strip():
            yield line_number, stripped


def read_rows(path: Path, encoding: str = "utf-8") -> Iterator[tuple[int, list[str]]]:
    """Read a whitespace-separated table, without blank lines and `#` comment lines.

    Args:
        path: The file.
        encoding: The character encoding, which a byte-order mark overrides.

    Yields:
        The line number from 1, and the line's fields.

    Raises:
        InputError: If path is unreadable, or is not text in that encoding.
    """
    for line_number, line in read_lines(path, encoding):
        if not line.startswith("#"):
            yield line_number, line.split()
