"""Runs every block of the hand-written pages, each page in order in a new directory, and checks the manual's links.

A block is `sh` or `python`, which is run, or `text PATH`, which is saved for the commands after it.
Generated speech stands in for the user's files.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from xenophone.corpora.datadir import read_data_dir, read_transcripts
from xenophone.files.resources import ROOT
from xenophone.language.arpa import write_arpa
from xenophone.language.kneser_ney import estimate_ngram

REFERENCE_PAGES = sorted(ROOT.glob("docs/reference/*.md"))
MANUAL_PAGES = {page for pattern in ("README.md", "docs/**/*.md", "egs/*/README.md") for page in ROOT.glob(pattern)}
HANDWRITTEN_PAGES = sorted(MANUAL_PAGES - set(REFERENCE_PAGES))
ALL_PAGES = sorted({*MANUAL_PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("egs/*/RESULTS.md")})
WORKFLOW_PAGE = ROOT / "docs/how-to/new-language.md"  # run by porting/test_correction_workflow.py
INTERPRETERS = {"sh": ["bash", "-e", "-o", "pipefail", "-c"], "python": [sys.executable, "-c"]}
BLOCK = re.compile(r"^ *```(.*?)\n(.*?)^ *```\n", re.MULTILINE | re.DOTALL)
TALK = "Guten Morgen! Heute fahren wir mit dem Zug nach Berlin."
MAX_MANUAL_WORD_COUNT = 12_000

# Flags that make a recipe quick. Those that stop early are run whole by tests/egs.
SMALL_RUN_FLAGS = {
    "monolingual": "--speakers 3 --utterances 6 --vocabulary 20",
    "speechdat": "--sources sk --speakers 2 --test-speakers 1 --vocabulary 30 --stop-stage 1",
    "fraenki": "--speakers 2 --foreign-speakers 2 --test-speakers 1 --utterances 4 --title-count 20 --stop-stage 1",
    "incar": "--speakers 2 --test-speakers 1 --utterances 2 --stop-stage 1",
    "world": "--train de --speakers 2 --stop-stage 1",
}
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "PYTEST_ADDOPTS": "tests/files/test_text.py",  # for tests/run.sh, which must not come back here
}
# What the pages say that their commands print.
EXPECTED_OUTPUT = {"README.md": "mit dem zug nach berlin", "docs/tutorial.md": "mit dem zug nach berlin"}


def get_page_name(page):
    return str(page.relative_to(ROOT))


def read_page(page):
    return page.read_text(encoding="utf-8")


def read_prose(page):
    return BLOCK.sub("", read_page(page))


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def run_command(command, directory):
    process = subprocess.run(
        command,
        cwd=directory,
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0 and "Traceback" not in process.stderr, (
        f"{command[-1]}\n{process.stdout}\n{process.stderr}"
    )
    return process.stdout


@pytest.fixture(scope="module")
def user_files(tiny_work, tiny_corpus, tiny_test, tiny_model, tmp_path_factory):
    directory, talk_directory = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("talk")
    write_file(talk_directory / "talk.txt", TALK)
    generation_flags = (
        "--language de --speakers 1 --utterances 1 --variability 0.3 --slips 0 --snr-range 30,30 --text talk.txt"
    )
    run_command(["xenophone", "generate_corpus", *generation_flags.split(), "data"], talk_directory)
    shutil.copyfile(read_data_dir(talk_directory / "data")[0].audio.location, directory / "talk.wav")
    for target in "speech.wav", "recordings/speech.wav":
        (directory / target).parent.mkdir(exist_ok=True)
        shutil.copyfile(tiny_test[0].audio.location, directory / target)
    for source, target in ("data", "data"), ("lang", "lang"), ("exp/sat", "model"):
        shutil.copytree(tiny_work / source, directory / target, ignore=shutil.ignore_patterns("*.wav"))
    shutil.copytree(tiny_corpus, directory / "my_corpus")
    words, sentences = sorted(tiny_model.lang.lexicon), read_transcripts(tiny_work / "data/train/text").values()
    write_file(directory / "words.txt", "\n".join(words))
    write_file(directory / "sentences.txt", "\n".join(map(" ".join, sentences)))
    write_file(directory / "grammar.jsgf", f"public <sentence> = ({' | '.join(words)})+;")
    write_arpa(directory / "lm.arpa", estimate_ngram(sentences, 2))
    return directory


@pytest.fixture
def clone(user_files, tmp_path):
    """The user's files, in a directory that acts as a clone and keeps all that is written."""
    shutil.copytree(user_files, tmp_path, dirs_exist_ok=True)
    for shared in "conf", "src", "LICENSE", "README.md", "docs/reference/generate.py":
        (tmp_path / shared).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / shared).symlink_to(ROOT / shared)
    (tmp_path / "utils").mkdir()
    for copied in ".python-version", "hatch_build.py", "utils/install.sh", "utils/environment.sh":
        shutil.copy(ROOT / copied, tmp_path / copied)
    # The dependencies would take minutes to install, and .ci/run does that.
    write_file(
        tmp_path / "pyproject.toml", re.sub(r"(?ms)^dependencies = \[.*?^\]", "", read_page(ROOT / "pyproject.toml"))
    )
    scripts = {f"egs/{recipe}/run.sh": f"--work egs/{recipe}/work {flags}" for recipe, flags in SMALL_RUN_FLAGS.items()}
    for script, flags in (scripts | {"tests/run.sh": ""}).items():
        write_file(tmp_path / script, f'#!/bin/sh\nexec {shlex.quote(str(ROOT / script))} {flags} "$@"\n')
        (tmp_path / script).chmod(0o755)
    return tmp_path


@pytest.mark.parametrize(
    "page",
    [page for page in HANDWRITTEN_PAGES if "```" in read_page(page) and page != WORKFLOW_PAGE],
    ids=get_page_name,
)
def test_code_blocks_run(page, clone):
    stdout_text = ""
    for fence, block in BLOCK.findall(read_page(page)):
        if fence.startswith("text "):
            write_file(clone / fence.removeprefix("text "), block)
        else:
            stdout_text += run_command([*INTERPRETERS[fence], block], clone)
    assert EXPECTED_OUTPUT.get(get_page_name(page), "") in stdout_text.lower()


@pytest.mark.parametrize("page", HANDWRITTEN_PAGES, ids=get_page_name)
def test_every_code_block_has_a_runnable_type(page):
    for fence, block in BLOCK.findall(read_page(page)):
        assert fence in INTERPRETERS or re.fullmatch(r"text \S+\.\w+", fence), block
    assert not re.findall(r"```|~~~|\n\n(?: {4}|\t).*", read_prose(page))


def test_options_named_in_prose_exist():
    documented_text = "".join(map(read_page, [*REFERENCE_PAGES, *ROOT.glob("benchmarks/*.py")]))
    flags = {*re.findall(r"--([a-z][\w-]*)", documented_text), *re.findall(r"(?m)^\| `(\w+)` \|", documented_text)}
    flags = {flag.replace("_", "-") for flag in flags} | {"dither", "python"}  # of Kaldi and uv
    for page in HANDWRITTEN_PAGES:
        assert set(re.findall(r"[` ]--([a-z][\w-]*)", read_prose(page))) <= flags, page


def test_reference_is_up_to_date(tmp_path):
    run_command([sys.executable, ROOT / "docs/reference/generate.py", tmp_path], tmp_path)
    stale = [
        page.name for page in tmp_path.glob("*.md") if read_page(page) != read_page(ROOT / "docs/reference" / page.name)
    ]
    assert not stale, "Run python docs/reference/generate.py"
    assert len(list(tmp_path.glob("*.md"))) == len(REFERENCE_PAGES)


def test_api_reference_has_no_blank_entry():
    text = read_page(ROOT / "docs/reference/python.md")
    assert not re.findall(r"(?m)^\| .* \|  \|$", text)
    assert not re.findall(r"(?m)^(?:`\w+\(.*`|From `.*)\n\n(?=#|\|)", text)


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ALL_PAGES, ids=get_page_name)
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", re.sub(r"`[^`\n]*`", "", read_prose(page))):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in list_anchors(target)), f"{path}#{anchor}"


def test_pages_named_in_code_exist():
    directories = "src", "steps", "utils", "local", "conf", "benchmarks", "egs/*/conf", "egs/*/local", "egs/*/stages"
    suffixes = ".py", ".sh", ".conf", ".toml", ".txt", ".jinja"
    files = [file for directory in directories for file in ROOT.glob(f"{directory}/**/*") if file.suffix in suffixes]
    named = {page for file in files for page in re.findall(r"\b(?:docs|conf|egs)/[\w/-]+\.md", read_page(file))}
    assert named and not [page for page in named if not (ROOT / page).exists()]


def test_manual_is_within_word_limit():
    assert sum(len(read_page(page).split()) for page in HANDWRITTEN_PAGES) <= MAX_MANUAL_WORD_COUNT
