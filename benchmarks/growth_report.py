"""The growth command's time in each stage, and when it is run again and resumes. Each run is a new process."""

import contextlib
import io
import json
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import tailwright as tw
from benchmarks.common import in_new_process, peak_memory, shared_file, show, timed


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
        tw.examples.ecoplates(10).to_csv(twenty := Path(folder) / "twenty.csv", index=False)
        layout, compared = ["--layout", "ecoplate"], ["--samples", sheet, "--compare", "treatment"]
        jobs = {
            "one EcoPlate": ["growth", *sorted(miki.glob("*/*N1*")), *layout],
            "six EcoPlates, compared": ["growth", miki, *layout, *compared],
            "20 EcoPlates, compared": ["growth", twenty, "--compare", "preservative", "--saturation", "2.4"],
            "384 wells, 96 conditions": ["growth", large, "--compare", "strain", "--compare", "dose"],
        }
        run_command(jobs["one EcoPlate"], tempfile.mkdtemp(dir=folder))  # fills the caches
        for name, arguments in jobs.items():
            run = partial(run_command, arguments, tempfile.mkdtemp(dir=folder))
            show(
                f"{name}: seconds, and peak GB over all processes",
                [{"": own, **run()} for own in ("first", "again")],
            )


def run_command(arguments: list, out: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.growth_report", *arguments, "--out", out]
    (seconds, _, stages), memory = peak_memory(lambda: in_new_process(*command))
    return json.loads(stages) | {"whole command": seconds, "GB": memory}


if __name__ == "__main__":
    one_run(sys.argv[1:]) if sys.argv[1:] else main()
