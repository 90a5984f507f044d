"""Redraw the README's figures by running its own code."""

import re
from pathlib import Path

DOCS = Path(__file__).parent


def main() -> None:
    readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)), names)
    for name in ("trend", "growth"):
        names[name].plot().savefig(DOCS / "images" / f"{name}.png", dpi=100)


if __name__ == "__main__":
    main()
