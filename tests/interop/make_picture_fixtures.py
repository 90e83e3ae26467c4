"""Writes tests/fixtures/pictures: files of each kind, and in expected.npz what Pillow makes of them."""

import io
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

ORIENTATION = 0x0112


def noise(channels, width=13, height=9):
    return np.random.default_rng(channels).integers(0, 256, (height, width, channels), dtype="uint8")


def encoded(picture, format, **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def turned(orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif.tobytes()


def deep_png(channels):
    """Pillow writes no colours of 16 bits."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    rows = b"".join(b"\0" + row.tobytes() for row in noise(2 * channels))
    header = struct.pack(">IIBBBBB", 13, 9, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def whole_files():
    rgb, rgba = Image.fromarray(noise(3)), Image.fromarray(noise(4))
    grey, palette, cmyk = rgb.convert("L"), rgb.quantize(20), Image.frombytes("CMYK", rgb.size, noise(4).tobytes())
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", struct.pack(">I", 100000))
    frames = {"save_all": True, "append_images": [ImageOps.invert(rgb)]}
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="8"/></x:xmpmeta>'
    plain = encoded(rgb, "JPEG")
    return {f"turned-{each}.jpg": encoded(rgb, "JPEG", exif=turned(each)) for each in range(1, 9)} | {
        "rgb.png": encoded(rgb, "PNG"),
        "gamma.png": encoded(rgb, "PNG", pnginfo=linear),
        "grey-gamma.png": encoded(grey, "PNG", pnginfo=linear),
        "alpha.png": encoded(rgba, "PNG"),
        "grey-alpha.png": encoded(rgba.convert("LA"), "PNG"),
        "palette.png": encoded(palette, "PNG", transparency=bytes(range(0, 200, 10))),
        "bilevel.png": encoded(rgb.convert("1"), "PNG"),
        "deep.png": deep_png(3),
        "deep-alpha.png": deep_png(4),
        "deep-grey-alpha.png": deep_png(2),
        "turned.png": encoded(rgb, "PNG", exif=turned(6)),
        "frames.png": encoded(rgb, "PNG", **frames),
        "grey.jpg": encoded(grey, "JPEG"),
        "progressive.jpg": encoded(rgb, "JPEG", progressive=True, subsampling=0),
        "cmyk.jpg": encoded(cmyk, "JPEG"),
        "cmyk-turned.jpg": encoded(cmyk, "JPEG", exif=turned(6)),
        "turned-by-xmp.jpg": encoded(rgb, "JPEG", xmp=xmp),
        "stray-bytes.jpg": plain.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1) + b"trailer",
        "lossy.webp": encoded(rgb, "WEBP"),
        "alpha.webp": encoded(rgba, "WEBP", lossless=True, exact=True),
        "turned.webp": encoded(rgb, "WEBP", lossless=True, exif=turned(6)),
        "rgb.bmp": encoded(rgb, "BMP"),
        "alpha.bmp": encoded(rgba, "BMP"),
        "palette.bmp": encoded(palette, "BMP"),
        "bilevel.bmp": encoded(rgb.convert("1"), "BMP"),
        "transparent.gif": encoded(palette, "GIF", transparency=3),
        "frames.gif": encoded(rgb, "GIF", **frames),
        "rgb.tif": encoded(rgb, "TIFF", compression="tiff_lzw"),
        "alpha.tif": encoded(rgba, "TIFF"),
        "palette.tif": encoded(palette, "TIFF"),
        "cmyk.tif": encoded(cmyk, "TIFF"),
        "fax.tif": encoded(rgb.convert("1"), "TIFF", compression="group4"),
        "turned.tif": encoded(rgb, "TIFF", tiffinfo={ORIENTATION: 6}),
        "frames.tif": encoded(rgb, "TIFF", **frames),
    }


def cut_files():
    large = Image.fromarray(noise(3, 48, 48))
    formats = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "bmp": "BMP", "gif": "GIF", "tif": "TIFF"}
    whole = {ending: encoded(large, format) for ending, format in formats.items()}
    whole["progressive.jpg"] = encoded(large, "JPEG", progressive=True)
    files = {f"cut.{ending}": data[: len(data) * 6 // 10] for ending, data in whole.items()}
    return files | {f"ended-{name}": data + b"\xff\xd9" for name, data in files.items() if name.endswith("jpg")}


def fitted(picture):
    """By "how height width mode"."""
    bilinear = Image.Resampling.BILINEAR
    for width, height in (5, 4), (20, 31), (8, 9), (30, 6):
        for mode in "RGB", "L":
            source, size = picture.convert(mode), (width, height)
            yield f"stretch {height} {width} {mode}", source.resize(size, bilinear)
            yield f"crop {height} {width} {mode}", ImageOps.fit(source, size, bilinear)
            yield f"pad {height} {width} {mode}", ImageOps.pad(source, size, bilinear)


def preprocessed(folder, picture):
    import transformers

    crop = {"height": 6, "width": 6}
    processors = {
        "convnext": transformers.ConvNextImageProcessorPil(size={"shortest_edge": 6}, crop_pct=0.75, resample=3),
        "clip": transformers.CLIPImageProcessorPil(size={"shortest_edge": 11}, crop_size=crop),
        "vit": transformers.ViTImageProcessorPil(size=crop),
    }
    for name, processor in processors.items():
        processor.save_pretrained(folder / name)
        yield name, processor(picture, return_tensors="np")["pixel_values"]


def main(folder):
    (folder / "cut").mkdir(parents=True, exist_ok=True)
    for name, data in cut_files().items():
        (folder / "cut" / name).write_bytes(data)
    (folder / "whole").mkdir(exist_ok=True)
    expected = {}
    for name, data in whole_files().items():
        (folder / "whole" / name).write_bytes(data)
        expected[name.replace(".", "_")] = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    np.savez_compressed(folder / "expected.npz", **expected)
    np.savez_compressed(folder / "fitted.npz", **dict(fitted(expected["rgb_png"])))
    np.savez_compressed(folder / "preprocessed.npz", **dict(preprocessed(folder, expected["rgb_png"])))
    # Pillow clips this one to 255, where it keeps the upper byte of all others.
    (folder / "deep-grey.png").write_bytes(encoded(Image.fromarray(np.array([[0, 0x40FF, 0xFFFF]], "uint16")), "PNG"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
