"""Fonts for labels in any script."""

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

# Matplotlib's own font has Latin, Greek, Cyrillic, Hebrew and Arabic letters. These come with Linux, macOS or Windows.
OTHER_SCRIPTS = (
    *(
        "Noto Sans CJK JP",
        "Noto Sans CJK SC",
        "WenQuanYi Micro Hei",
        "WenQuanYi Zen Hei",
        "Droid Sans Fallback",
    ),
    *(f"Noto Sans {script}" for script in ("Devanagari", "Bengali", "Tamil", "Telugu", "Thai", "Ethiopic")),
    *("Arial Unicode MS", "Hiragino Sans", "PingFang SC", "Apple SD Gothic Neo"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Ebrima"),
)


def font_families() -> list[str]:
    """Each letter is taken from the first of these that has it."""
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(family for family in OTHER_SCRIPTS if family in installed)]


def lacks_letters(figure: Figure) -> bool:
    """Whether some of its text is in a script for which this machine has no font."""
    letters = {
        ord(letter) for text in figure.findobj(Text) for letter in text.get_text() if not letter.isascii()
    }
    for family in font_families():
        if letters:
            letters -= font_manager.get_font(font_manager.findfont(family)).get_charmap().keys()
    return bool(letters)
