import ntpath
from pathlib import PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import pytest
from annotation_files import FIELDWORK_EAF, validate_eaf
from corpus_files import load_test_corpus, write_files

from xenophone.files import paths
from xenophone.files.annotations import links
from xenophone.files.annotations.formats import read_annotations, write_alignment
from xenophone.files.annotations.tiers import Interval, Tier
from xenophone.files.errors import InputError


@pytest.mark.parametrize(
    ("media", "absolute_url", "relative_url"),
    [
        (r"C:\work\in\50% #1 [ü].wav", "file:///C:/work/in/50% #1 [ü].wav", "../in/50% #1 [ü].wav"),
        (r"c:\WORK\out\a.wav", "file:///c:/WORK/out/a.wav", "./a.wav"),
        (r"E:\card\a.wav", "file:///E:/card/a.wav", None),
        (r"\\server\share\a b.wav", "file://server/share/a b.wav", None),
    ],
)
def test_windows_links_are_written_unencoded_and_resolve(monkeypatch, media, absolute_url, relative_url):
    for module in links, paths:
        monkeypatch.setattr(module, "os", SimpleNamespace(path=ntpath, sep="\\"))
    directory = PureWindowsPath(r"C:\work\out")
    urls = links.format_media_urls(PureWindowsPath(media), directory)
    assert (urls["MEDIA_URL"], urls.get("RELATIVE_MEDIA_URL")) == (absolute_url, relative_url)
    for name, url in urls.items():
        resolved = [PureWindowsPath(ntpath.normpath(path)) for path in links.resolve_media_urls({name: url}, directory)]
        assert PureWindowsPath(media) in resolved


@pytest.mark.parametrize(
    ("name", "url", "expected"),
    [
        ("MEDIA_URL", "file://C:%5Cwork%5Cin%5Ca %231.wav", PureWindowsPath(r"C:\work\in\a #1.wav")),
        ("RELATIVE_MEDIA_URL", "./..%5Cin%5Ca.wav", PureWindowsPath(r"\out\..\in\a.wav")),
        ("MEDIA_URL", "file://%5C%5Cserver%5Cshare%5Ca.wav", PureWindowsPath(r"\\server\share\a.wav")),
        ("MEDIA_URL", "file:///in/50%25 %5B1%5D.wav", PurePosixPath("/in/50% [1].wav")),
        ("MEDIA_URL", "file://localhost/in/a%20b.wav", PurePosixPath("/in/a%20b.wav")),
        ("RELATIVE_MEDIA_URL", "file:/../in/a.wav", PurePosixPath("/out/../in/a.wav")),
    ],
)
def test_links_of_earlier_releases_and_other_programs_resolve(name, url, expected):
    assert expected in links.resolve_media_urls({name: url}, type(expected)("/out"))


def test_posix_links_keep_special_characters():
    assert links.format_media_urls(PurePosixPath("/in/50% #1 [a]?.wav"), PurePosixPath("/out")) == {
        "MEDIA_URL": "file:///in/50% #1 [a]?.wav",
        "RELATIVE_MEDIA_URL": "../in/50% #1 [a]?.wav",
    }


def create_two_link_document(first_name):
    link = f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///{first_name}" MIME_TYPE="audio/x-wav" TIME_ORIGIN="2500"/>'
    return FIELDWORK_EAF.replace("<MEDIA_DESCRIPTOR", f'{link}<MEDIA_DESCRIPTOR TIME_ORIGIN="1000"')


@pytest.mark.parametrize("audio_name", ["talk.wav", "talk.flac"])
def test_time_origin_is_that_of_the_recordings_link(tmp_path, audio_name):
    corpus = write_files(tmp_path / "in", {"talk.eaf": create_two_link_document("camera.wav"), audio_name: 6})
    assert sorted(utterance.audio.start for utterance in load_test_corpus(corpus)[0]) == [1.5, 3]
    output_path, audio_path = tmp_path / "out/talk.eaf", corpus / audio_name
    write_alignment(output_path, [Tier("words", [Interval(1.5, 2, "guten")])], 6, audio_path, corpus / "talk.eaf")
    validate_eaf(output_path)
    tiers = {tier.name: tier.intervals for tier in read_annotations(output_path, media=audio_path).tiers}
    assert tiers["words"][0].start == tiers["tx@A"][0].start == 1.5


def test_unlinked_recording_with_differing_time_origins_is_rejected(tmp_path):
    with pytest.raises(InputError, match='different offsets.*"other.wav"'):
        load_test_corpus(write_files(tmp_path, {"other.eaf": create_two_link_document("camera.wav"), "other.wav": 6}))
