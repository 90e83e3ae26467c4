#!/usr/bin/env python3
"""Replaces tests/fixtures/burn with a covering subset of what each Burn release writes."""

import json
import shutil
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import judge

FIXTURES = judge.CRATES.parents[1] / "fixtures" / "burn"

KEPT = [
    "tree-full.*",
    "adam-full.*",
    "state-full.*",
    "zoo-full.*.gz",
    "zoo-full.store.bpk",
    "*-full.mpk",
    "*-full.bin",
    "*-full.bpk",
    "zoo-full.safetensors",
    "zoo-half.mpk",
    "zoo-half.bin",
    "zoo-half.bpk",
    "mlp_q8-full.json.gz",
    "noam-full.json",
    "tree-half.json",
    "tree-*.json.gz",
    "tree-*.bpk",
    "tree-*.safetensors",
    "state-*.json.gz",
    *(
        f"{record}-{precision}.{extension}"
        for record in ("tree", "state", "adam", "mlp")
        for precision in ("half", "double")
        for extension in ("mpk", "bin")
    ),
]


def one_line_per_tensor(records: dict) -> str:
    def entry(stem: str, record: dict) -> str:
        tensors = ",".join(f"\n  {json.dumps(tensor, separators=(',', ':'))}" for tensor in record["tensors"])
        return f'"{stem}": {{"scalars": {json.dumps(record["scalars"])}, "tensors": [{tensors}]}}'

    return "{\n" + ",\n".join(entry(stem, record) for stem, record in sorted(records.items())) + "\n}\n"


def update(release: str, written: Path) -> None:
    expected = judge.write(release, written)
    kept = [file for file in written.iterdir() if any(fnmatch(file.name, pattern) for pattern in KEPT)]
    folder = FIXTURES / release
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for file in kept:
        shutil.copy(file, folder)
    stems = {file.name.split(".")[0] for file in kept}
    (folder / "expected.json").write_text(one_line_per_tensor({stem: expected[stem] for stem in stems}))


if __name__ == "__main__":
    for release in judge.RELEASES:
        with tempfile.TemporaryDirectory() as scratch:
            update(release, Path(scratch))
