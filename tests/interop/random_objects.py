"""Random things for torch.save, random edits of them, and a description that tells when two loads are the same."""

import argparse
import collections
import dataclasses
import fractions
import random
import weakref

import numpy as np
import torch
from emberscope import bits
from torch import nn

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Settings:
    rate: object = None
    extra: object = None


class Tagged(torch.Tensor):
    pass


def describe(root):
    """Types, order, values, attributes and strides, and which objects and storages are one and the same."""
    seen, storages = {}, {}

    def of_tensor(tensor):
        facts = [tensor.dtype, tensor.layout, tuple(tensor.shape), tensor.requires_grad, tensor.device]
        plain = tensor.detach()
        if tensor.is_meta:
            return facts
        if tensor.layout == torch.sparse_coo:
            return [*facts, tensor.is_coalesced(), plain._indices().tolist(), plain._values().tolist()]
        if tensor.layout != torch.strided:
            return [*facts, plain.to_dense().tolist(), plain.values().tolist()]
        storage = plain.untyped_storage()
        number = storages.setdefault(storage.data_ptr(), len(storages)) if storage.nbytes() else None
        facts += [number, storage.nbytes(), tensor.stride(), tensor.storage_offset(), tensor.is_conj(), tensor.is_neg()]
        if tensor.is_quantized:
            return [*facts, tensor.qscheme(), plain.int_repr().tolist(), plain.dequantize().tolist()]
        return [*facts, bits(plain.resolve_conj().resolve_neg()).tolist() if tensor.numel() else []]

    def of(value):
        if isinstance(value, weakref.ref):
            return of(value())
        if isinstance(value, (tuple, frozenset, set)) and not hasattr(value, "__dict__"):
            items = [of(item) for item in value]
            return [type(value), items if isinstance(value, tuple) else sorted(items, key=repr)]
        if not isinstance(value, (dict, list, np.ndarray)) and (
            isinstance(value, type) or not hasattr(value, "__dict__")
        ):
            return [type(value), repr(value)]
        if id(value) in seen:
            return ["again", seen[id(value)][0]]
        seen[id(value)] = (len(seen), value)
        content = None
        if isinstance(value, torch.Tensor):
            content = of_tensor(value)
        elif isinstance(value, np.ndarray):
            content = [value.dtype.str, value.shape, value.strides, value.tolist()]
        elif isinstance(value, dict):
            content = [getattr(value, "default_factory", None), [(of(key), of(item)) for key, item in value.items()]]
        elif isinstance(value, list):
            content = [of(item) for item in value]
        return [type(value), content, [(name, of(item)) for name, item in getattr(value, "__dict__", {}).items()]]

    return of(root)


class RandomCheckpoint:
    """`root`, and edits that can be made to it. One that is `restricted` loads with `weights_only=True`."""

    def __init__(self, seed, restricted):
        self.random = random.Random(seed)
        torch.manual_seed(seed)
        self.restricted = restricted
        self.edits = []
        self.shared = []
        self.root = self.dictionary("", 0)
        self.root["anchor"] = self.weight("anchor")

    def edit(self, count):
        """Makes up to `count` edits at unrelated places in Python, and returns them as the steps of a recipe."""
        steps, taken = [], []
        for place, step, apply in self.random.sample(self.edits, len(self.edits)):
            inner = f"{place}."
            if len(steps) < count and not any(inner.startswith(other) or other.startswith(inner) for other in taken):
                taken.append(inner)
                steps.append(step)
                apply()
        return steps

    def offer(self, path, apply, op, **arguments):
        self.edits.append((path, {"op": op, "path": path} | arguments, apply))

    def offer_values(self, path, tensor):
        self.offer(path, lambda: tensor.data.mul_(2), "scale", by=2)
        self.offer(path, lambda: setattr(tensor, "data", tensor.data.double()), "cast", to="f64")

    def weight(self, path):
        tensor = self.random.choice(
            [
                lambda: torch.randn(3),
                lambda: torch.randn(2, 3).bfloat16(),
                lambda: torch.randn(2, 3).t(),
                lambda: torch.randn(2, 3, 2, 2).to(memory_format=torch.channels_last),
                lambda: torch.randn(2, requires_grad=True),
                lambda: nn.Parameter(torch.randn(2, 2), self.random.random() < 0.5),
                lambda: torch.randn(2) if self.restricted else torch.randn(2).as_subclass(Tagged),
            ]
        )()
        self.offer_values(path, tensor)
        return tensor

    def unusual_tensor(self, _):
        values = torch.randn(3, 4)
        scales, zeros = torch.tensor([0.1, 0.2, 0.3]), torch.tensor([1, 2, 3])
        complex_values = torch.randn(3, dtype=torch.complex64)
        return self.random.choice(
            [
                lambda: torch.quantize_per_tensor(values, 0.1, 3, self.random.choice([torch.qint8, torch.qint32])),
                lambda: torch.quantize_per_channel(values, scales, zeros, 0, torch.quint8),
                lambda: values.relu().to_sparse(),
                lambda: torch.sparse_coo_tensor([[1, 1, 0]], [1.0, 2.0, 3.0], (4,)),
                lambda: values.relu().to_sparse_csr(),
                lambda: values.relu().to_sparse_bsc((1, 2)),
                lambda: [complex_values, complex_values.conj()],
                lambda: complex_values.conj().imag,
                lambda: [values[1:, ::2], values.t(), values[0].expand(2, 4)],
                lambda: values.to(self.random.choice([torch.int8, torch.bool, torch.float16, torch.int64])),
                lambda: torch.empty(0, 2),
                lambda: torch.tensor(2.5),
                lambda: torch.empty(2, 3, device="meta"),
            ]
        )()

    def constant(self, _):
        plain = [None, True, -3, 2**40, 2**64 - 1, -(2**70), 0.1, float("nan"), -0.0, "", "größe", b"\x00\xff", (), {}]
        plain += [[], {1, 2}, torch.Size([2, 3]), torch.float16, torch.device("cpu"), bytearray(b"ab"), 1 + 2j]
        plain += [collections.Counter({30: 1, 10: 2}), {"a.b": 1, "a": 2}, {1: "one", "1": "text", (1, 2): None}]
        other = [frozenset("ab"), range(3), fractions.Fraction(1, 3), np.float32(0.25), np.array(["a", "bc"]), int]
        other += [collections.deque([1, 2], 5), np.arange(3, dtype=">i2")]
        return self.random.choice(plain if self.restricted else plain + other)

    def again(self, path):
        if not self.shared or self.random.random() < 0.3:
            self.shared.append(self.random.choice([torch.randn(2), [1, torch.ones(1)], {"rate": 0.5}]))
        return self.random.choice(self.shared)

    def module(self):
        layers = [nn.Linear(2, 3), nn.ReLU(), nn.BatchNorm1d(3), nn.GRU(2, 2), nn.Sequential(nn.Conv1d(1, 1, 2))]
        chosen = [nn.Linear(1, 2), *self.random.sample(layers, 2)]
        return nn.Sequential(collections.OrderedDict(zip(["stem", "body", "head"], chosen, strict=True)))

    def state_dict(self, path):
        state = self.module().state_dict()
        self.offer_values(f"{path}.stem.weight", state["stem.weight"])
        self.offer(f"{path}.stem.bias", lambda: state.pop("stem.bias"), "delete")

        def rename():
            for each in (state, state._metadata):
                rekey(each, lambda key: key.replace("stem", "first"))

        self.offer(f"{path}.stem", rename, "rename", to=f"{path}.first")
        return state

    def whole_module(self, path):
        module = self.module()
        module.register_buffer("cache", torch.ones(2), persistent=False)
        name, parameter = self.random.choice(list(module.named_parameters()))
        self.offer_values(f"{path}.{name}", parameter)

        def rename():
            rekey(module._modules, lambda key: key.replace("stem", "first"))

        self.offer(f"{path}.stem", rename, "rename", to=f"{path}.first")
        self.offer(f"{path}.stem.bias", lambda: setattr(module.stem, "bias", None), "delete")
        return module

    def training_state(self, path):
        module = self.module()
        optimizer = torch.optim.Adam(module.parameters())
        scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 1, 3])
        sum(parameter.sum() for parameter in module.parameters()).backward()
        optimizer.step()
        state = {"optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
        self.offer_values(f"{path}.optimizer.state.1.exp_avg", state["optimizer"]["state"][1]["exp_avg"])
        self.offer(f"{path}.scheduler.gamma", lambda: state["scheduler"].update(gamma=0.5), "set_scalar", value="0.5")
        milestones = state["scheduler"]["milestones"]
        self.offer(f"{path}.scheduler.milestones.3", lambda: milestones.update([3]), "set_scalar", value="3")
        return state

    def array(self, path):
        array = np.arange(6, dtype=self.random.choice(["<f4", "<f8"])).reshape(2, 3).copy(self.random.choice("CF"))
        self.offer(path, lambda: np.multiply(array, 2, out=array), "scale", by=2)
        return array

    def dictionary(self, path, depth):
        kinds = [dict, collections.OrderedDict] + ([] if self.restricted else [lambda: collections.defaultdict(list)])
        made = self.random.choice(kinds)()
        keys = self.random.choice([["z", "a", "m", "ü", "b"], [7, 0, 3, -1, 12], ["k", 2, "0", 5, "y"]])
        for index, key in enumerate(self.random.sample(keys, self.random.randint(2, 5))):
            inner = f"{path}.{key}".lstrip(".")
            if self.random.random() < 0.15:
                made[key] = 7
                self.offer(inner, lambda key=key: made.update({key: 9}), "set_scalar", value="9")
            else:
                made[key] = self.value(inner, depth + 1)
            if index > 0:  # an edit that empties a dict removes it
                self.offer(inner, lambda key=key: made.pop(key), "delete")
            if isinstance(key, str) and key.isalpha():
                move = {key: f"{key}_new"}
                self.offer(inner, lambda move=move: rekey(made, lambda k: move.get(k, k)), "rename", to=f"{inner}_new")
        return made

    def sequence(self, path, depth):
        items = [self.value(f"{path}.{index}", depth + 1) for index in range(self.random.randint(1, 3))]
        return items if self.random.random() < 0.5 else tuple(items)

    def instance(self, path, depth):
        kind = self.random.choice([argparse.Namespace, Settings, Pair])
        if kind is Pair:
            return Pair(*(self.value(f"{path}.__args__.{index}", depth + 1) for index in range(2)))
        return kind(**{name: self.value(f"{path}.{name}", depth + 1) for name in ("rate", "extra")})

    def value(self, path, depth):
        leaves = [self.weight, self.unusual_tensor, self.constant] * 3
        leaves += [self.again, self.again, self.state_dict, self.training_state]
        groups = [self.dictionary, self.dictionary, self.sequence]
        if not self.restricted:
            leaves += [self.whole_module] * 3 + [self.array]
            groups += [self.instance]
        if self.random.random() < 0.6 - 0.2 * depth:
            return self.random.choice(groups)(path, depth)
        return self.random.choice(leaves)(path)


def rekey(dictionary, change):
    """In place, and in the same order."""
    entries = list(dictionary.items())
    dictionary.clear()
    dictionary.update((change(key), value) for key, value in entries)
