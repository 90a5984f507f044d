"""The options of `tailwright demo`."""

from pathlib import Path

from tailwright.cli.arguments.common import Commands, add_command


def add(commands: Commands) -> None:
    demo = add_command(commands, "demo", "fit a simulated preservative experiment and write its report")
    demo.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="the folder to write (demo)"
    )
