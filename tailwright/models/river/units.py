"""Units of concentration."""

import re

PER_LITRE = {"pg": 1e-9, "ng": 1e-6, "ug": 1e-3, "mg": 1.0, "g": 1e3}
IN_MILLIGRAMS_PER_LITRE = {
    f"{mass}/{volume}": size * factor
    for mass, size in PER_LITRE.items()
    for volume, factor in {"l": 1, "ml": 1e3, "m3": 1e-3}.items()
} | {"ppm": 1.0, "ppb": 1e-3}
IN_A_NAME = re.compile(r"(?<![a-z])(?:([pnum]?g)(?:[/_. ]|[_. ]per[_. ])(m?l|m3)|(ppm|ppb))(?![a-z])")


def fold_unit(text: str) -> str:
    return re.sub(r"\s", "", text.casefold().replace("μ", "u").replace("³", "3"))


def known_unit(text: str) -> str:
    return text if fold_unit(text) in IN_MILLIGRAMS_PER_LITRE else ""


def unit_in_name(column: object) -> str:
    """The unit in a heading such as "inflow (mg/L)" or "in_ug_l"."""
    found = IN_A_NAME.search(str(column).casefold().replace("μ", "u"))
    return "" if not found else found[3] or f"{found[1]}/{found[2].replace('l', 'L')}"


def conversion(source: str, target: str) -> float | None:
    """What to multiply by, or None if the units cannot be converted. No unit is taken to be the target."""
    source, target = fold_unit(source), fold_unit(target)
    if source in ("", target):
        return 1.0
    sizes = IN_MILLIGRAMS_PER_LITRE
    return sizes[source] / sizes[target] if source in sizes and target in sizes else None
