"""Traced modules that take a dict of tensors and return one, as Carton's TorchScript runner calls them."""

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from torch import nn
from torch.jit._trace import trace
from torch_models import ResNet


class Keyed(nn.Module):
    """Calls `model` with the dict's entries as keywords, and has `name_results` make a dict of what it returns."""

    def __init__(self, model, name_results):
        super().__init__()
        self.model, self.name_results = model, name_results

    def forward(self, inputs):
        return self.name_results(self.model(**inputs))


def traced_with_dicts(model, name_results, inputs):
    with torch.no_grad():
        return trace(Keyed(model, name_results).eval(), (inputs,), strict=False, check_trace=False), inputs


def traced_resnet():
    """ResNet-18 with real weights, from `x` to `logits`."""
    model = ResNet()
    model.load_state_dict(safetensors.torch.load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    image = torch.randn(1, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    return traced_with_dicts(model, lambda logits: {"logits": logits}, {"x": image})


def bert_inputs(batch, tokens):
    """The last row ends in padding."""
    random = torch.Generator().manual_seed(0)
    mask = torch.ones(batch, tokens, dtype=torch.int64)
    mask[-1, tokens // 2 :] = 0
    return {
        "input_ids": torch.randint(100, (batch, tokens), generator=random),
        "attention_mask": mask,
        "token_type_ids": torch.randint(2, (batch, tokens), generator=random),
    }


def traced_bert(attention="sdpa"):
    """A small BertModel with random weights, to `last_hidden_state` and `pooler_output`."""
    from transformers import BertConfig, BertModel  # slow to import

    torch.manual_seed(0)
    sizes = {"vocab_size": 100, "hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 64}
    # The usual small weights would make attention nearly even, and hide its faults.
    config = BertConfig(
        **sizes, num_hidden_layers=2, num_attention_heads=4, initializer_range=0.2, attn_implementation=attention
    )
    return traced_with_dicts(BertModel(config), dict, bert_inputs(2, 8))
