"""The options of `tailwright demo`."""

from pathlib import Path

from tailwright.cli.arguments.common import Commands, add_command


def add(commands: Commands) -> None:
    demo = add_command(commands, "demo", "compare two preservatives in a simulated experiment")
    demo.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="the folder to write (demo)"
    )
