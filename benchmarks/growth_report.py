"""The command's time in its fits and in its report, each run in a new process."""

import contextlib
import io
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import tailwright as tw
from benchmarks.common import in_new_process, shared_file, show, timed


def one_run(arguments: list[str]) -> None:
    from tailwright.analyses.growth_study import command, study
    from tailwright.cli import main

    spent: Counter = Counter()

    def clock(owner: object, name: str, stage: str) -> None:
        work = getattr(owner, name)

        def clocked(*given, **named):
            seconds, result = timed(lambda: work(*given, **named))
            spent[stage] += seconds
            return result

        setattr(owner, name, clocked)

    clock(command, "read_readings", "reading")
    clock(command, "fit_each", "fits")
    clock(command, "plate_indices", "indices and contrasts")
    clock(command, "_compare", "indices and contrasts")
    clock(command.Study, "writers", "residuals and tables")
    clock(study, "write_csv", "residuals and tables")
    clock(command.Study, "report", "report")
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(arguments) == 0
    print(json.dumps(spent))


def main() -> None:
    miki = shared_file("growth/ecoplate_miki")
    with tempfile.TemporaryDirectory() as folder:
        sheet = Path(folder) / "samples.csv"
        sheet.write_text(
            "plate,treatment\n" + "".join(f"{arm}{n},{arm}\n" for arm in "NT" for n in (1, 2, 3))
        )
        doses = (0, *2.0 ** np.arange(-8, 3))
        plate = tw.examples.dose_plate(8, doses=doses).query("not control")
        plate.drop(columns="control").to_csv(large := Path(folder) / "large.csv", index=False)
        jobs = {
            "one EcoPlate": ["growth", "--strict", *sorted(miki.glob("*/*N1*")), "--layout", "ecoplate"],
            "six, compared": [
                "growth",
                "--strict",
                miki,
                "--layout",
                "ecoplate",
                "--samples",
                sheet,
                "--compare",
                "treatment",
            ],
            "demo": ["demo"],
            "384 wells, 96 conditions": ["growth", large, "--compare", "strain", "--compare", "dose"],
        }
        for name, arguments in jobs.items():
            command = [sys.executable, "-m", "benchmarks.growth_report", *arguments, "--out"]
            runs = []
            for _ in range(3):
                # A new folder each time, or the command would resume from its store.
                seconds, _, stages = in_new_process(*command, tempfile.mkdtemp(dir=folder))
                runs.append(json.loads(stages) | {"whole command": seconds})
            show("Seconds in each stage, medians of three runs", [{"": name, **pd.DataFrame(runs).median()}])


if __name__ == "__main__":
    one_run(sys.argv[1:]) if sys.argv[1:] else main()
