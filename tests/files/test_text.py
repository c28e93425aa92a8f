import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import failrate
from failrate.errors import BadInput
from failrate.files.cases import read_cases
from failrate.files.tables.datafile import DataFile
from failrate.files.text import encoding_of, read_text

WESTERN = "Où est passé mon colis ? Je l’ai commandé à Genève pour 5 €."
LINES = [
    (WESTERN, "cp1252"),
    ("Où est passé mon colis ? Je l'ai commandé la semaine dernière.", "mac_roman"),
    ("Здравствуйте, где находится моя посылка и когда она придёт?", "cp1251"),
    ("Καλημέρα, πού βρίσκεται το δέμα μου και πότε θα φτάσει;", "cp1253"),
    ("שלום, איפה החבילה שלי ומתי היא תגיע אלי הביתה?", "cp1255"),
    ("مرحبا، أين الطرد الخاص بي ومتى سيصل إلى المنزل؟", "cp1256"),
    ("私の荷物はどこですか。いつ届くか教えてください。", "cp932"),
    ("你好，请问我的包裹在哪里，什么时候可以送到？", "gb18030"),
    ("안녕하세요, 제 택배는 어디에 있고 언제 도착하나요?", "cp949"),
    ("你好，請問我的包裹在哪裡，什麼時候可以送到？", "cp950"),
    *(("你好 😀", f"utf-{name}") for name in ("8", "8-sig", "16", "16-le", "16-be", "32")),
]


def saved(folder, data, name="file.csv"):
    (folder / name).write_bytes(data)
    return folder / name


@pytest.mark.parametrize("plain_lines", [0, 20_000])
@pytest.mark.parametrize(("line", "encoding"), LINES)
def test_each_encoding_is_read_and_a_guess_is_noted(tmp_path, caplog, line, encoding, plain_lines):
    text = "id,input\n" + "a,where is it\n" * plain_lines + f"a,{line}\n"
    assert read_text(saved(tmp_path, text.encode(encoding)), 10**7) == text
    assert ("isn't UTF-8, and was read as" in caplog.text) != encoding.startswith("utf")


@pytest.mark.xfail(strict=True, reason="chardet needs more text, or text in one encoding")
@pytest.mark.parametrize(
    ("data", "text"),
    [
        *((text.encode("cp1252"), text) for text in ("it’s", "“Größe” – 5 € à la française")),
        (b"where is it\n" * 200 + "Größe".encode("mac_roman"), "where is it\n" * 200 + "Größe"),
        ("né à Köln ".encode() + b"\xe9!", "né à Köln é!"),
    ],
)
def test_known_wrong_guesses(tmp_path, data, text):
    assert read_text(saved(tmp_path, b"id,input\na," + data), 10**6) == f"id,input\na,{text}"


@given(
    st.sampled_from(["", "ID3,", "BM", "GIF89a", "<meta charset=cp1251>", "a" * 127, "\x1b[0m"]),
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
)
def test_valid_utf_8_is_never_misread(tmp_path_factory, start, rest):
    path = saved(tmp_path_factory.getbasetemp(), (start + rest).encode())
    assert read_text(path, 10**6) == start + rest


def test_detection_does_not_hold_the_file_in_memory(tmp_path):
    path = saved(tmp_path, b"a,plain\n" * 2_500_000 + WESTERN.encode("cp1252"))
    encoding_of(path)
    tracemalloc.start()
    encoding = encoding_of(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert encoding == "cp1252"
    assert peak < 2_000_000


def test_binary_is_refused(tmp_path):
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        read_text(saved(tmp_path, bytes(range(256)) * 4), 10**6)


def test_a_last_line_cut_inside_a_character_is_a_torn_line(tmp_path):
    file = DataFile(saved(tmp_path, '{"a": "é"}\n{"a": "€'.encode()[:-1]))
    assert list(file.objects()) == [(1, {"a": "é"})]
    assert [notice.code for notice in file.notices] == ["torn_line"]


def test_a_case_file_notes_its_encoding(tmp_path, caplog):
    path = saved(tmp_path, f"id,input\na,{WESTERN}\n".encode("cp1252"))
    assert read_cases(path)[0][0]["input"] == WESTERN
    assert caplog.text.count("was read as cp1252") == 1


@pytest.mark.parametrize("form", ["case,passed\n%s,true\n", '{"case": "%s", "passed": true}\n'])
def test_results_note_their_encoding(tmp_path, form):
    summary = failrate.load(saved(tmp_path, (form % WESTERN).encode("cp1252"))).summary()
    assert [each["code"] for each in summary["warnings"]].count("encoding_guessed") == 1
