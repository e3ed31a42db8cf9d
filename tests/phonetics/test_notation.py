import pytest

from xenophone.phonetics.spelling import normalise_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ja (1.5) so (.) gut (0,4) na (--) und (...) du (2s) da (.5)", "ja so gut na und du da"),
        ("ja ((laughs loudly)) so ((lacht (kurz)))", "ja [laughs_loudly] so [lacht_kurz]"),
        ("ja (2) so (12), da", "ja so da"),
        ("ja [door slams] so [ein Auto fährt vorbei].", "ja [door_slams] so [ein_auto_fährt_vorbei]"),
        ("ja (.) [dog barks] (phone rings) [so da]", "ja [dog_barks] [phone_rings] so da"),
        ("[door slams]", "[door_slams]"),
        ("[ja genau]", "ja genau"),
        ("*lacht* ja <lacht laut> (Tür knallt) [spricht Englisch]", "[lacht] ja [lacht_laut] [tür_knallt] <unk>"),
        ("ja (laughs) so [clears throat] &=coughs", "ja [laughs] so [clears_throat] [coughs]"),
        ("xxx ja XXX. (xxx) ( ) (unv.) [inaudible 00:01:02] (( ))", "<unk> ja <unk> <unk> <unk> <unk> <unk> <unk>"),
        ("[00:01:23] ja #00:01:23-4# so 0:02:11 da \x151200_3400\x15", "ja so da"),
        ("*CHI: <ich will> [//] <du> [/] du &-äh da [: dort] [% leise] Wau@o +...", "ich will du du äh da wau"),
        ("[ja genau] ge[nau so] ⌈da⌉ [2 und so 2]", "ja genau genau so da und so"),
        ("ja= =so °leise° schö:n da::nke gu↑te £gut£", "ja so leise schön danke gute gut"),
        (".hh ja °h <<lachend> so da> ko(h)misch (ei)ne", "[breath] ja [breath] so da komisch eine"),
    ],
)
def test_normalise_text_removes_notation(text, expected):
    assert normalise_text(text, "de") == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 1 = 2 & 5°", "eins plus eins gleich zwei und fünf grad"),
        ("(das ist gut) (200) um 14:30", "das ist gut zweihundert um vierzehn uhr dreißig"),
        ("ja[spk]so <noise> six@fr", "ja [spk] so <noise> six@fr"),
    ],
)
def test_normalise_text_verbalises_ordinary_symbols(text, expected):
    assert normalise_text(text, "de") == expected.split()


def test_letters_and_lexicon_entries_are_not_notation():
    assert normalise_text("ka= xxx", "de", "=", {"xxx"}) == ["ka=", "xxx"]
