"""Pictures and sound become the inputs that a model's own processor makes of them."""

import json

import hub_models as hub
import numpy as np
import onnx
import pytest
import soundfile
import soxr
import transformers
from PIL import Image
from running import RefusedError


def prepared(folder, file, axes):
    """What a model in that folder is given for a file."""
    values = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, axes)] for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "identity", *values)
    onnx.save(onnx.helper.make_model(graph), folder / "model.onnx")
    return hub.run_model(folder / "model.onnx", {}, "--input", f"x={file}")[0]["y"]


def picture(file, width, height):
    """Smooth, with noise on top, so that both a shift and another filter show."""
    random = np.random.default_rng(width)
    coarse = Image.fromarray(random.integers(0, 200, (7, 9, 3), np.uint8)).resize((width, height), Image.BICUBIC)
    Image.fromarray(np.minimum(coarse, 215) + random.integers(0, 40, (height, width, 3), np.uint8)).save(file)
    return Image.open(file).convert("RGB")


def check_pictures(folder, prepare):
    for name, width, height in ("wide.png", 403, 301), ("tall.jpg", 37, 90):
        expected = np.asarray(prepare(picture(folder / name, width, height)))
        np.testing.assert_allclose(prepared(folder, folder / name, [1, 3, "h", "w"]), expected, rtol=1e-5, atol=1e-5)


def check_processor(folder):
    # The default, torchvision's resizing, rounds otherwise than Pillow's.
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    check_pictures(folder, lambda image: processor(image, return_tensors="np")["pixel_values"])


PROCESSORS = "ViT Siglip Beit DeiT Bit CLIP ChineseCLIP ConvNext MobileNetV1 MobileNetV2 MobileViT".split()


@pytest.mark.parametrize("name", PROCESSORS)
@pytest.mark.parametrize("settings", [{}, {"size": 45, "crop_size": 32}])
def test_the_defaults_of_a_processor(name, settings, tmp_path):
    hub.write_json(tmp_path / "preprocessor_config.json", {"image_processor_type": name + "ImageProcessor"} | settings)
    if name == "Siglip" and settings:
        settings = {"image_processor_type": "SiglipImageProcessor", "size": {"height": 45, "width": 30}}
        hub.write_json(tmp_path / "preprocessor_config.json", settings)
    check_processor(tmp_path)


@pytest.mark.parametrize("model_type", ["vit", "dinov2", "resnet"])
@pytest.mark.parametrize(
    "settings",
    [
        {"size": 40},
        {
            "size": 40,
            "do_center_crop": True,
            "crop_size": {"height": 9, "width": 8},
            "pad_size": None,
        },
        {"size": 40, "do_center_crop": True, "crop_size": {"height": 51, "width": 33}, "resample": 2},
        {"do_resize": False, "do_center_crop": False, "do_normalize": False, "rescale_factor": 0.5},
        {"size": 40, "do_rescale": False, "image_mean": [100, 110, 120], "image_std": 60},
        {"size": 40, "do_center_crop": None, "do_normalize": None},
    ],
)
def test_a_processor_that_only_the_model_names(model_type, settings, tmp_path):
    hub.write_json(tmp_path / "config.json", {"model_type": model_type})
    hub.write_json(tmp_path / "preprocessor_config.json", settings)
    check_processor(tmp_path)


def test_the_file_of_the_whole_processor_comes_first(tmp_path):
    settings = {"image_processor_type": "ViTImageProcessor", "size": 20}
    hub.write_json(tmp_path / "preprocessor_config.json", settings)
    hub.write_json(tmp_path / "processor_config.json", {"image_processor": settings | {"size": 30}})
    check_processor(tmp_path)


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"input_size": [3, 224, 224], "crop_pct": 0.95, "interpolation": "bicubic"},
        {"input_size": [3, 20, 20], "crop_pct": None, "crop_mode": None},
        {"input_size": [3, 33, 33], "interpolation": "bilinear", "mean": [0.5, 0.4, 0.3], "std": [0.2, 0.3, 0.4]},
        {"input_size": [3, 30, 41], "crop_pct": 0.9, "crop_mode": "squash"},
    ],
)
def test_timm(settings, is_old, tmp_path):
    import timm

    stated = settings if is_old else {"pretrained_cfg": settings}
    hub.write_json(tmp_path / "config.json", {"architecture": "resnet18"} | stated)
    transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=settings))
    check_pictures(tmp_path, lambda image: transform(image)[None])


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"size": 8, "resample": 1}, "resample"),
        ({"size": {"shortest_edge": 8, "longest_edge": 9}}, "longest_edge"),
        ({"size": 8, "do_pad": True}, "do_pad"),
        ({"size": 8, "ensure_multiple_of": 14}, "ensure_multiple_of"),
        ({"size": 8, "crop_pct": 0.9, "image_processor_type": "PoolFormerImageProcessor"}, "crop_pct"),
        ({"size": 8, "image_processor_type": "LevitImageProcessor"}, "Levit"),
        ({"pretrained_cfg": {"crop_mode": "border"}}, "crop_mode"),
    ],
)
def test_a_step_for_pictures_is_refused_by_name(settings, named, tmp_path):
    hub.write_json(tmp_path / "preprocessor_config.json", settings)
    picture(tmp_path / "a.png", 20, 10)
    with pytest.raises(RefusedError, match=named):
        prepared(tmp_path, tmp_path / "a.png", [1, 3, "h", "w"])


def test_a_damaged_config_is_not_passed_over(tmp_path):
    hub.write_json(tmp_path / "config.json", {"architecture": "resnet18", "pretrained_cfg": {"crop_pct": float("nan")}})
    picture(tmp_path / "a.png", 20, 10)
    with pytest.raises(RefusedError, match="config.json.*line 4"):
        prepared(tmp_path, tmp_path / "a.png", [1, 3, "h", "w"])


def chirp(file, rate, channels, subtype, seconds=0.8):
    """Writes a sound, and gives it as librosa loads it for transformers: one channel at 16 kHz."""
    time = np.arange(int(rate * seconds))[:, None] / rate
    noise = np.random.default_rng(rate).standard_normal((len(time), channels))
    tones = np.sin(2 * np.pi * (200 + 900 * np.arange(1, channels + 1) * time) * time)
    soundfile.write(file, 0.5 * tones + 0.02 * noise, rate, subtype)
    return heard(file)


def heard(file):
    samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    length = -(-len(samples) * 16000 // rate)
    samples = soxr.resample(samples.mean(1), rate, 16000) if rate != 16000 else samples.mean(1)
    return np.pad(samples, (0, length - len(samples)))


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 16000, 1, "PCM_16"),
        ("a.wav", 44100, 2, "PCM_24"),
        ("a.wav", 48000, 6, "FLOAT"),
        ("a.wav", 8000, 1, "ULAW"),
        ("a.wav", 11025, 2, "PCM_U8"),
        ("a.wavex", 96000, 2, "PCM_32"),
        ("a.rf64", 22050, 1, "DOUBLE"),
        ("a.flac", 44100, 2, "PCM_24"),
        ("a.ogg", 22050, 1, "VORBIS"),
        ("a.ogg", 48000, 2, "OPUS"),
        ("a.mp3", 44100, 2, "MPEG_LAYER_III"),
        ("a.mp3", 8000, 1, "MPEG_LAYER_III"),
    ],
)
def test_whisper_features(name, rate, channels, subtype, tmp_path):
    extractor = transformers.WhisperFeatureExtractor(feature_size=128 if channels > 1 else 80, chunk_length=1)
    extractor.save_pretrained(tmp_path)
    expected = extractor(chirp(tmp_path / name, rate, channels, subtype), sampling_rate=16000)["input_features"]
    np.testing.assert_allclose(prepared(tmp_path, tmp_path / name, [1, "m", "t"]), expected, atol=1e-3)


@pytest.mark.parametrize("normalises", [False, True])
def test_wav2vec2_samples(normalises, tmp_path):
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalises)
    hub.write_json(tmp_path / "processor_config.json", {"feature_extractor": json.loads(extractor.to_json_string())})
    expected = extractor(chirp(tmp_path / "a.wav", 22050, 2, "PCM_16"), sampling_rate=16000)["input_values"]
    np.testing.assert_allclose(prepared(tmp_path, tmp_path / "a.wav", [1, "t"]), expected, atol=1e-5)
