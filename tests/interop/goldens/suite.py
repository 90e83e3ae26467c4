"""One folder of tests/fixtures/goldens."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

ROOT = Path(__file__).resolve().parents[3]


def from_root(path):
    return str(path.relative_to(ROOT))


class Suite:
    """Empties the folder, and writes cases.json and tensors.safetensors at the end of a `with` block."""

    def __init__(self, name):
        self.folder = ROOT / "tests/fixtures/goldens" / name
        self.cases, self.tensors = {}, {}

    def __enter__(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.scratch = Path(tempfile.mkdtemp())
        return self

    def __exit__(self, error, *_):
        shutil.rmtree(self.scratch)
        if error is None:
            lines = [f"{json.dumps(name)}: {json.dumps(case)}" for name, case in self.cases.items()]
            (self.folder / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
            safetensors.numpy.save_file(self.tensors, self.folder / "tensors.safetensors")

    def keep(self, group, arrays):
        self.tensors |= {f"{group}/{name}": np.array(array, order="C") for name, array in arrays.items()}

    def add_runs(self, name, model, calls, **settings):
        """Each call is the inputs and the peer's outputs, both by name."""
        self.cases[name] = {"model": from_root(model), "calls": len(calls), **settings}
        for index, (inputs, outputs) in enumerate(calls):
            self.keep(f"{name}/{index}/in", inputs)
            self.keep(f"{name}/{index}/out", outputs)
