"""Messages name Python's keyword options; a command's user needs the flags."""

import re
from argparse import Namespace

PHRASES = (
    (r"codes=\{'(.*?)': \"(\w+)\"\}", r'codes="\1=\2"'),
    (r"read the file with read_table\(\.\.\., (.*?)\)", r"give \1"),
    ("make the column a pandas Categorical", "rename one"),
    ("log=False", "--no-log"),
    ("qualifier=False", "qualifier=none"),
)


def in_command_words(message: str, options: Namespace) -> str:
    def flag(found: re.Match[str]) -> str:
        name = found[1]
        if name not in options:
            return found[0]
        ends = not found[2] and message[found.end() : found.end() + 1] in " .,;)"
        is_switch = isinstance(getattr(options, name), bool)
        return f"--{name.replace('_', '-')}" + ("" if is_switch or ends else f" {found[2] or ''}")

    for pattern, replacement in PHRASES:
        message = re.sub(pattern, replacement, message)
    return re.sub(r"(?<=[ (])([a-z_]+)=(True)?", flag, message)
