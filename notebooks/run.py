"""Execute each lesson and then, in the same kernel, its solutions.

A notebook fails if it raises an error, writes to stderr or takes over two minutes.
"""

import argparse
import base64
import io
import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbclient.output_widget import OutputWidget
from nbformat import NotebookNode
from PIL import Image
from traitlets.config import Config

MOST_SECONDS = 120
WIDGET_VIEW, WIDGET_STATE = (f"application/vnd.jupyter.widget-{part}+json" for part in ("view", "state"))


class QuietOutput(OutputWidget):
    """Keeps a slider's outputs without sending them to the kernel, which can make nbclient miss a cell's reply."""

    def sync_state(self) -> None:
        self.executor.widget_state.setdefault(self.comm_id, {})["outputs"] = self.outputs


def execute(notebooks: list[NotebookNode], folder: Path) -> list[str]:
    """Fill in the notebooks' outputs, one after another in one kernel, and return their faults."""
    owners = {id(cell): number for number, own in enumerate(notebooks) for cell in own.cells}
    deadlines: dict[int, float] = {}

    def seconds_left(cell: NotebookNode) -> float:
        deadline = deadlines.setdefault(owners[id(cell)], time.monotonic() + MOST_SECONDS)
        return max(deadline - time.monotonic(), 0.01)

    notebook = nbformat.v4.new_notebook(metadata=notebooks[0].metadata)
    notebook.cells = [cell for own in notebooks for cell in own.cells]
    client = NotebookClient(
        notebook,
        timeout_func=seconds_left,
        skip_cells_with_tag="runs-the-lesson",  # for those who open the solutions in a kernel of their own
        record_timing=False,
        coalesce_streams=True,
        config=Config({"KernelManager": {"transport_encryption": "auto"}}),  # or each kernel prints a warning
        resources={"metadata": {"path": folder}},
    )
    client.widget_registry["@jupyter-widgets/output"]["OutputModel"] = QuietOutput
    try:
        client.execute(env=os.environ | {"TQDM_DISABLE": "1"})
    except CellTimeoutError as error:
        return [f"It took over {MOST_SECONDS} seconds.", str(error)]
    except (CellExecutionError, DeadKernelError) as error:
        return [str(error)]
    # A slider catches its function's errors, and keeps them in its own state.
    widgets = notebook.metadata.get("widgets", {}).get(WIDGET_STATE, {}).get("state", {})
    holders = [*notebook.cells, *(widget["state"] for widget in widgets.values())]
    return [
        output.get("text") or f"{output['ename']}: {output['evalue']}"
        for holder in holders
        for output in holder.get("outputs", [])
        if output["output_type"] == "error" or output.get("name") == "stderr"
    ]


def slim(notebook: NotebookNode) -> None:
    """Drop what needs a live kernel or describes this machine, and give figures a palette."""
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        cell.execution_count = count
        cell.outputs = [output for output in cell.outputs if WIDGET_VIEW not in output.get("data", {})]
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
            if "image/png" in output.get("data", {}):
                output.data["image/png"] = with_palette(output.data["image/png"])


def with_palette(png: str) -> str:
    image, smaller = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"), io.BytesIO()
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(smaller, "png", optimize=True)
    return base64.b64encode(smaller.getvalue()).decode()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", type=Path, help="lessons to run (default: all)")
    parser.add_argument("--write", action="store_true", help="save the outputs of each lesson that passes")
    arguments, failed = parser.parse_args(), False
    for path in arguments.lessons or sorted(Path(__file__).parent.glob("*.ipynb")):
        paths = [path, path.parent / "solutions" / path.name]
        notebooks, start = [nbformat.read(own, as_version=4) for own in paths], time.monotonic()
        faults = execute(notebooks, path.parent)
        outcome = f"{path.name}: {'FAILED' if faults else 'ok'}, {time.monotonic() - start:.0f} s"
        print(outcome, *faults, sep="\n", flush=True)
        failed |= bool(faults)
        if arguments.write and not faults:
            for notebook, own in zip(notebooks, paths, strict=True):
                slim(notebook)
                nbformat.write(notebook, own)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
