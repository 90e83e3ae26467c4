"""Compares two answers of the judge. Each function returns the first difference, or None."""

import math
from collections.abc import Container

# Burn 0.13's LayerNorm adds epsilon after the root, which moves an output by up to 3e-5.
OUTPUT_TOLERANCE = 1e-4


def numbers_differ(found: dict[str, list[float]], wanted: dict[str, list[float]], tolerance: float) -> str | None:
    for name, numbers in wanted.items():
        for index, (one, other) in enumerate(zip(found[name], numbers, strict=True)):
            # JSON has null for NaN.
            if one is None or not math.isclose(one, other, rel_tol=tolerance, abs_tol=tolerance):
                return f"{name}[{index}] is {one}, not {other}"
    return None


def forward_differs(
    found: dict, wanted: dict, *, same_ids: bool = False, but: Container[int] = (), sum_tolerance: float = 1e-12
) -> str | None:
    if fault := found.get("error") or found.get("misloaded"):
        return fault
    for index, (param, original) in enumerate(zip(found["params"], wanted["params"], strict=True)):
        if same_ids and index not in but and param["id"] != original["id"]:
            return f"parameter {index} has the id {param['id']}, not {original['id']}"
        for key in ("sum", "abs_sum"):
            if param[key] is None or not math.isclose(param[key], original[key], abs_tol=sum_tolerance, rel_tol=0):
                return f"parameter {index} has the {key} {param[key]}, not {original[key]}"
    return numbers_differ(found["outputs"], wanted["outputs"], OUTPUT_TOLERANCE)
