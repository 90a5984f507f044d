"""The options of `tailwright redress` that correct for measurement error. This imports nothing heavy."""

from argparse import ArgumentParser, Namespace
from typing import Any

from tailwright.errors import DataError, Option

BY_PREDICTOR = {
    "error_variance": ("V", "the variance of the predictor's error, or a column that holds it"),
    "reliability": ("R", "the share of its variance that is not error"),
    "repeats": ("COL,COL", "columns of repeated measurements, whose mean is the predictor"),
    "variance_ratio": ("D", "Deming regression: the outcome's error variance over the predictor's"),
}


def add_correction(command: ArgumentParser) -> None:
    group = command.add_argument_group(
        "measurement error", "Repeat an option for each predictor. With one predictor, NAME= can be left out."
    )
    for name, (value, meaning) in BY_PREDICTOR.items():
        group.add_argument(Option(name).flag, action="append", metavar=f"NAME={value}", help=meaning)
    group.add_argument("--unit", metavar="COL", help="for repeats in rows: what tells the units apart")
    methods = "tls is total least squares; the others follow from the options above"
    group.add_argument("--method", choices=("reliability", "deming", "tls"), help=methods)


def read_correction(options: Namespace) -> dict[str, Any]:
    """The arguments of `correct_dilution` that were given."""
    given = {name: value for name in ("unit", "method") if (value := getattr(options, name))}
    return given | {
        name: _by_predictor(name, texts) for name in BY_PREDICTOR if (texts := getattr(options, name))
    }


def _by_predictor(option: str, texts: list[str]) -> Any:
    pairs = [text.rpartition("=") for text in texts]
    values = {name.strip(): _value(option, value.strip()) for name, _, value in pairs}
    if len(values) < len(texts) or ("" in values and len(texts) > 1):
        raise DataError(t"Give {Option(option)} once for each predictor, as NAME=VALUE.")
    return values.get("", values)


def _value(option: str, text: str) -> Any:
    if option == "repeats":
        return [name.strip() for name in text.split(",")]
    try:
        return float(text)
    except ValueError:
        return text  # a column's name
