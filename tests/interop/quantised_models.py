"""Real networks after onnxruntime's quantisers. `real_models.path_of` makes each once."""

import tempfile
from pathlib import Path

import numpy as np

#: The float model whose inputs each takes.
INPUTS_LIKE = {
    "minilm-int8": "minilm",
    "minilm-q4": "minilm",
    "minilm-q4-level4": "minilm",
    "resnet-18-qdq": "resnet-50",
    "resnet-18-qoperator": "resnet-50",
    "kokoro-int8": "kokoro",
}
ON_THE_HUB = {"minilm-int8": "Xenova/all-MiniLM-L6-v2", "kokoro-int8": "onnx-community/Kokoro-82M-v1.0-ONNX"}


def to_four_bits(source, target, accuracy_level):
    """With the settings of the Hub's model_q4.onnx files."""
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True, accuracy_level=accuracy_level)
    quantiser.process()
    onnx.save(quantiser.model.model, target)


def to_eight_bits(source, target, samples, form="QDQ", **settings):
    """Static quantisation, calibrated on `samples`."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        remaining = iter(samples)

        def get_next(self):
            return next(self.remaining, None)

    quantization.quantize_static(source, target, Reader(), quantization.QuantFormat[form], **settings)


def resnet_18(target, form):
    import timm
    import torch
    from onnxruntime.quantization import QuantType

    random = np.random.default_rng(1)
    samples = [{"pixel_values": random.standard_normal((1, 3, 224, 224), dtype=np.float32)} for _ in range(4)]
    with tempfile.TemporaryDirectory() as folder:
        floats = Path(folder) / "floats.onnx"
        torch.onnx.export(
            timm.create_model("resnet18.a1_in1k", pretrained=True).eval(),
            (torch.from_numpy(samples[0]["pixel_values"]),),
            floats,
            input_names=["pixel_values"],
            output_names=["logits"],
            opset_version=17,
            dynamo=False,
        )
        # onnxruntime advises signed activations for QDQ, and unsigned ones for QOperator.
        activations = QuantType.QInt8 if form == "QDQ" else QuantType.QUInt8
        to_eight_bits(floats, target, samples, form, per_channel=True, activation_type=activations)


def path_of(name, folder, path_of_floats):
    if name in ON_THE_HUB:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(ON_THE_HUB[name], "onnx/model_quantized.onnx"))
    target = folder / f"{name}.onnx"
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = target.with_suffix(".partial.onnx")
        if name.startswith("minilm"):
            to_four_bits(path_of_floats("minilm"), partial, 4 if name.endswith("level4") else None)
        else:
            resnet_18(partial, "QDQ" if name.endswith("qdq") else "QOperator")
        partial.rename(target)
    return target
