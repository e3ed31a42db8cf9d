"""The output guard of a step, applied to library functions that write files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from xenophone.files.atomic import find_guard
from xenophone.files.locks import lock_outputs
from xenophone.files.overlap import validate_no_overlap
from xenophone.rebuild.contents import AUDIO, ORIGINAL, categorise_input_files
from xenophone.rebuild.digests import DigestCache, compute_text_digest
from xenophone.rebuild.outputs import OutputGuard, resolve_output
from xenophone.rebuild.record import has_build_record
from xenophone.rebuild.sources import Source, identify_input

WRITER_NAME = "library"


@contextmanager
def guard_output(output: Path, inputs: Sequence[Path] = (), values: Sequence[str] = ()) -> Iterator[None]:
    """Apply the rules of `rebuild.outputs` to what this thread writes to output through `files.atomic`.

    Within a step or another guard that covers output, this has no effect. Without inputs and values, the source is
    unknown, so an earlier output with other content is always backed up.

    Args:
        output: The file or directory that the with block writes.
        inputs: The files and directories that the output is made from.
        values: The inputs that were given in memory, as text.

    Raises:
        InputError: If output overlaps one of inputs, or a file of unknown origin would be replaced.
    """
    if output.is_char_device() or output.is_fifo() or find_guard(Path(path := resolve_output(output))):
        yield
        return
    validate_no_overlap(inputs, [output], [output] if has_build_record(output) else [])
    with lock_outputs([path]):
        guard = OutputGuard(WRITER_NAME, [path], False, DigestCache(), has_companions=False)
        guard.source = _identify_source(inputs, values, os.path.dirname(path), guard.digests)
        signatures = guard.compute_signatures()
        with guard.intercept_writes(all_threads=False):
            yield
        guard.finish_run(signatures, set()).save(guard.record_path)


def _identify_source(inputs: Sequence[Path], values: Sequence[str], directory: str, digests: DigestCache) -> Source:
    source = []
    for path in map(os.path.realpath, inputs):
        files = categorise_input_files(path, (), digests.known_digests)
        source.append(identify_input(path, files[ORIGINAL], directory, digests, files[AUDIO]))
    source += [[compute_text_digest(value)] for value in values]
    return source or [[]]  # an input without digests matches none
