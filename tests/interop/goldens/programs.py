"""Recurrent layers, pooling, writes through views and control flow, from TorchScript and from torch.export."""

import torch
from emberscope import inspect
from exported_cases import Counting, export, exported_cases, saved, tiny_transformer
from goldens.torchscript import add
from make_old_program import without_origins
from torch.jit._script import script
from torch.jit._trace import trace
from torch_cases import SCRIPTED, flattened, shared_cases


def add_exported(suite, name, program, core, call, results):
    file = without_origins(saved(program, suite.folder / f"{name}.pt2", core))
    names = [each["name"] for each in inspect(file)["graph"]["outputs"]]
    outputs = {key: each.detach().numpy() for key, each in zip(names, flattened(results()), strict=True)}
    suite.add_runs(name, file, [({key: each.numpy() for key, each in call.items()}, outputs)], also_exported=True)


def write(suite):
    torch.manual_seed(0)
    example, x = torch.randn(2, 4, 5, 4), torch.randn(3, 4, 5, 4)
    for name, module in shared_cases().items():
        if name not in ("pools 1d", "pools 3d", "windows"):
            add(suite, name.replace(" ", "_"), trace(module.eval(), example, check_trace=False), x[:2])
    for kind in SCRIPTED:
        add(suite, kind.__name__, script(kind().eval()), example, -x)
    cases = shared_cases() | exported_cases()
    for name, core in (("through views", True), ("cond", False), ("while loop", True), ("wrappers", False)):
        module = cases[name]
        program = export(module, (example,))
        add_exported(suite, f"exported_{name.replace(' ', '_')}", program, core, {"x": x}, lambda m=module: m(x))
    model, axes, calls = tiny_transformer("llama")
    program = export(model, kwargs=calls[0], axes=axes)
    add_exported(suite, "exported_llama", program, False, calls[2], lambda: model(**calls[2]))

    counting = Counting()

    def counted():
        result = counting(x)
        return result["scaled"], result["sums"][0], counting.cache, counting.calls

    add_exported(suite, "exported_counting", export(counting, (example,)), False, {"x": x}, counted)
