import csv
import random
import re
import tomllib
import unicodedata
from importlib.util import find_spec
from pathlib import Path

import pytest

from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.phonetics import epitran_tables


def test_every_table_matches_epitrans_rule_engine():
    from epitran.ppprocessor import PrePostProcessor
    from epitran.stripdiacritics import StripDiacritics

    paths = sorted(Path(find_spec("xenophone_epitran").submodule_search_locations[0]).glob("map/???-[A-Z]*.csv"))
    paths = {path for p in paths for path in epitran_tables.find_epitran_tables(p.stem[:3]).values()}
    assert len(paths) > 100
    for path in sorted(paths):
        rows = list(csv.reader(unicodedata.normalize("NFD", path.read_text("utf-8")).splitlines()))[1:]
        ipa_by_spelling = {row[0]: row[1] for row in rows if len(row) == 2 and row[0]}
        spellings = re.compile("|".join(map(re.escape, sorted(ipa_by_spelling, key=len, reverse=True))))
        strip = StripDiacritics(path.stem)
        preprocessor, postprocessor = (PrePostProcessor(path.stem, step, False) for step in ("pre", "post"))
        generator = random.Random(0)
        for _ in range(20):
            word = unicodedata.normalize("NFD", "".join(generator.choices(list(ipa_by_spelling), k=5)))
            mapped = spellings.sub(
                lambda match, ipa_by_spelling=ipa_by_spelling: ipa_by_spelling[match[0]],
                preprocessor.process(strip.process(word)),
            )
            assert epitran_tables.load_transliterator(path)(word) == postprocessor.process(mapped), (path.stem, word)


def test_missing_tables_raise_input_error(monkeypatch):
    monkeypatch.setattr(epitran_tables, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="Reinstall xenophone"):
        epitran_tables.find_epitran_tables.__wrapped__("lg")


def test_epitran_is_only_a_test_dependency_at_the_bundled_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert not [name for name in project["dependencies"] if name.startswith(("epitran", "panphon"))]
    assert (
        re.search(r"epitran==\S+", (ROOT / "hatch_build.py").read_text())[0] in project["optional-dependencies"]["test"]
    )
