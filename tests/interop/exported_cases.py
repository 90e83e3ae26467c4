"""What only torch.export has: higher-order operators, mutations and sizes that depend on values."""

from pathlib import Path

import torch
import transformers
from torch import nn
from torch._higher_order_ops.while_loop import while_loop
from torch.export import Dim
from torch.nn import functional as F
from torch_cases import Calling


def choosing(x, linear):
    y = torch.cond(
        x.sum() > 0, lambda x: linear(x.transpose(1, 3)), lambda x: x.transpose(1, 3).cos().contiguous(), (x,)
    )
    return y, *torch.cond(x.size(0) > 2, lambda x: (x + 1, x.sum()), lambda x: (x * 2, x.amax()), (x,))


def halving(x):
    return while_loop(
        lambda _, y: y.abs().amax() > 0.3, lambda n, y: (n + 1, y / 2 + x / 99), (torch.tensor(0), x.clone())
    )


def wrapped(x, linear):
    with torch.no_grad():
        y = linear(x.transpose(1, 3))
        with torch.autocast("cpu", enabled=False):
            z = y.sin() @ linear.weight
    return y, z


def in_bf16(x, linear):
    with torch.autocast("cpu", torch.bfloat16):
        return linear(x.transpose(1, 3)).relu().float()


def by_values(x):
    y = x.clone()
    y[x < 0] = x[x < 0] * 2
    count = (x[0, :, 0, 0] > 0).sum().item()
    return x[x > 0], (x > 1).nonzero(), y, torch.ones(count + 1)


def exported_cases():
    return {
        "cond": Calling(choosing, nn.Linear(4, 4)),
        "while loop": Calling(halving),
        "wrappers": Calling(wrapped, nn.Linear(4, 4)),
        "unpooling": Calling(lambda x: F.max_unpool2d(*F.max_pool2d(x[..., :6, :6], 2, return_indices=True), 2)),
        "by values": Calling(by_values),
    }


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.tensor(3))
        self.register_buffer("cache", torch.randn(3, 4), persistent=False)
        self.offset = torch.randn(4)

    def forward(self, x):
        self.calls += 1
        self.cache[1] = x.mean((0, 2, 3)) + self.offset
        return {"scaled": x * self.calls, "sums": (self.cache.sum(0), None)}


def export(module, args=(), kwargs=None, axes=(0,)):
    """With these axes of every input open, as far as the module allows."""
    shapes = [dict.fromkeys(axes, Dim.AUTO) for _ in (*args, *(kwargs or {}))]
    return torch.export.export(
        module.eval(), args, kwargs, dynamic_shapes=dict(zip(kwargs, shapes, strict=True)) if kwargs else shapes
    )


def saved(program, file, core):
    torch.export.save(program.run_decompositions() if core else program, file)
    return Path(file)


def tokens(batch, length):
    mask = torch.arange(length) < torch.randint(2, length + 1, (batch, 1))
    return {"input_ids": torch.randint(5, 50, (batch, length)), "attention_mask": mask.long()}


def pictures(batch, side):
    return {"pixel_values": torch.randn(batch, 3, side, side)}


def tiny_transformer(name):
    """The model, its open axes, and three calls."""
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 24}
    if name == "vit":
        config = transformers.ViTConfig(image_size=8, patch_size=4, **sizes)
        return transformers.ViTForImageClassification(config), (0,), [pictures(batch, 8) for batch in (2, 1, 3)]
    text = {"vocab_size": 50, "use_cache": False, "bos_token_id": 0, "eos_token_id": 1, "initializer_range": 0.3}
    if name == "llama":
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_key_value_heads=2, **sizes, **text))
    else:
        # PyTorch fails to decompose GPT-2's fused attention.
        model = transformers.GPT2LMHeadModel(
            transformers.GPT2Config(n_positions=32, attn_implementation="eager", **sizes, **text)
        )
    return model, (0, 1), [tokens(2, 5), tokens(1, 9), tokens(3, 2)]
