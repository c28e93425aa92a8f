from pathlib import Path

import pytest

from failrate.errors import BadInput
from failrate.files.text import decode


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,input\na,“Größe” – 5 € à la française\n", "cp1252"),
        ("id,input\na,Здравствуйте, где находится моя посылка и когда она придёт?\n", "cp1251"),
        ("id,input\na,Größe für Müller, café\n", "mac_roman"),
        ("id,input\na,你好\n", "utf-16-le"),
        ("id,input\na,你好\n", "utf-32"),
    ],
)
def test_usual_encodings(text, encoding):
    assert decode(text.encode(encoding), Path("f")) == text


def test_one_pasted_byte_does_not_spoil_utf_8():
    assert decode("né à Köln ".encode() + b"\xe9!", Path("f")) == "né à Köln é!"


@pytest.mark.parametrize("data", [bytes(range(256)) * 4, "a,私の荷物はどこですか".encode("cp932")])
def test_what_could_only_be_guessed_is_refused(data):
    with pytest.raises(BadInput, match="Save it as UTF-8"):
        decode(data, Path("f"))
