"""Labels in scripts that Matplotlib's own font lacks."""

import warnings

import pytest

from tailwright.reports import fonts, style

IN_STIX_ONLY = "⟪⨌⪯⩩⧺"  # STIXGeneral comes with Matplotlib, so it can stand for a font that is installed


def labelled(label):
    figure = style.new_figure(2, 1)
    figure.text(0, 0, label, family=fonts.font_families())
    return figure


def test_an_installed_font_supplies_missing_letters(monkeypatch):
    monkeypatch.setattr(fonts, "OTHER_SCRIPTS", ("No Such Font",))
    assert fonts.lacks_letters(labelled(IN_STIX_ONLY))
    monkeypatch.setattr(fonts, "OTHER_SCRIPTS", ("No Such Font", "STIXGeneral"))
    with warnings.catch_warnings(action="error"):
        assert style.to_image(labelled(f"Контроль {IN_STIX_ONLY}"))[0] == "image/png"


@pytest.mark.parametrize("label", ["枯草菌", "नियंत्रण"])
def test_without_a_font_the_label_stays_text_for_the_browser(monkeypatch, label):
    monkeypatch.setattr(fonts, "OTHER_SCRIPTS", ())
    with warnings.catch_warnings(action="error"):
        kind, image = style.to_image(labelled(f"<b>{label}"))
    assert kind == "image/svg+xml"
    assert f"&lt;b&gt;{label}</text>" in image.decode()


def test_wide_letters_get_their_room():
    assert style.label_width(["枯草菌", "ab"]) == style.label_width(["abcdef"])
