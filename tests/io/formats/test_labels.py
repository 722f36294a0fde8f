"""Label images and masks."""

import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import bettifit as bf
from bettifit.io.images import decode

ONE_LABEL = np.array([[0, 0, 0, 0], [0, 0, 5, 5]], np.uint16)
RNG = np.random.default_rng(0)
COLOURS = np.vstack([[0, 0, 0], RNG.integers(1, 255, (400, 3))]).astype(np.uint8)


def tissue(side=6, radius=4, pitch=12):
    """Cells on a jittered grid. They touch if the radius is large."""
    seeds = np.zeros((side * pitch, (side + 1) * pitch), np.uint16)
    grid = np.indices((side, side)).reshape(2, -1) * pitch + pitch // 2
    seeds[*grid + np.random.default_rng(1).integers(-1, 2, grid.shape)] = np.arange(side**2) + 1
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    return seeds[*nearest] * (distance < radius)


APART, TOUCHING, CONFLUENT = tissue(), tissue(radius=7), tissue(radius=99)
MASK = (APART > 0).astype(np.uint8)


def assert_centres(tracks, labels):
    expected = ndimage.center_of_mass(labels > 0, labels, np.unique(labels[labels > 0]))
    found, expected = (sorted(np.round(p, 9).tolist()) for p in (tracks.positions, expected))
    np.testing.assert_allclose(sorted(point[::-1] for point in found), expected)


@pytest.fixture
def save(tmp_path):
    def write(pixels, kind="png", **options):
        path = tmp_path / f"cells.{kind}"
        if isinstance(pixels, Image.Image):
            pixels.save(path, **options)
        elif kind == "npy":
            np.save(path, pixels)
        elif kind == "tif":
            tifffile.imwrite(path, pixels, **options)
        else:
            Image.fromarray(pixels).save(path, **options)
        return path

    return write


def indexed(indices, palette):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.asarray(palette, np.uint8)[:256].tobytes())
    return image


@pytest.mark.parametrize("kind", ["png", "tif", "npy"])
def test_a_label_is_centred_on_its_pixels_and_scaled_along_each_axis(save, kind):
    tracks = bf.read_tracks(save(ONE_LABEL, kind), pixel_size=(0.5, 2))
    assert (tracks.positions.tolist(), tracks.track_ids.tolist()) == ([[1.25, 2]], [5])


def test_imagejs_calibration_is_kept_in_one_unit(save):
    metadata = {"unit": "micron", "yunit": "nm"}
    path = save(ONE_LABEL, "tif", imagej=True, resolution=((2, 1), (1, 2000)), metadata=metadata)
    facts = bf.inspect(path)
    assert (facts["extent"], facts["length_unit"]) == ({"x": [1.25] * 2, "y": [2, 2]}, "µm")


LABEL_SAVES = {
    "16 bits": lambda labels: (labels * 1000,),
    "floats": lambda labels: (labels.astype(np.float32), "tif"),
    "big-endian, by column": lambda labels: (np.asfortranarray(labels, ">i4"), "npy"),
    "spare axes": lambda labels: (labels[None, :, :, None], "npy"),
    "spare axes in a TIFF": lambda labels: (labels[None, :, :, None], "tif"),
    "palette": lambda labels: (indexed(labels, COLOURS),),
    "palette with few colours": lambda labels: (indexed(labels, COLOURS[np.arange(99) % 4]),),
    "palette with black last": lambda labels: (indexed(36 - labels, COLOURS[36::-1]),),
    "palette in a TIFF": lambda labels: (indexed(36 - labels, COLOURS[36::-1]), "tif"),
    "RGB": lambda labels: (COLOURS[labels],),
    "RGB in a TIFF": lambda labels: (COLOURS[labels], "tif"),
    "RGB array": lambda labels: (COLOURS[labels], "npy"),
    "grey RGBA": lambda labels: (Image.fromarray(labels.astype(np.uint8)).convert("RGBA"),),
}


@pytest.mark.parametrize("write", LABEL_SAVES.values(), ids=LABEL_SAVES)
def test_labels_give_the_centres_that_scipy_finds(save, write):
    for labels in (APART, TOUCHING, CONFLUENT):
        assert_centres(bf.read_tracks(save(*write(labels))), labels)


MASK_SAVES = {
    "0 and 1": MASK,
    "0 and 255": MASK * 255,
    "1 bit": MASK > 0,
    "red": MASK[..., None] * np.uint8([255, 0, 0]),
    "colour map": np.uint8([[68, 1, 84], [253, 231, 36]])[MASK],
    "black on transparent": MASK[..., None] * np.uint8([0, 0, 0, 255]),
    "on transparent white": np.uint8([[255, 0], [9, 255]])[MASK],
    "white first": indexed(1 - MASK, [[255] * 3, [0] * 3]),
    "inverting palette": indexed(MASK * 255, np.arange(255, -1, -1).repeat(3).reshape(-1, 3)),
    "reused colours": COLOURS[(APART % 10 + 1) * MASK],
    "colours on white": 255 - COLOURS[APART],
    "classes": ((APART % 2 + 1) * MASK).astype(np.uint8),
}


@pytest.mark.parametrize("pixels", MASK_SAVES.values(), ids=MASK_SAVES)
def test_a_mask_gives_its_connected_regions(save, pixels):
    assert_centres(bf.read_tracks(save(pixels)), APART)


def test_corners_connect_a_mask_and_a_label_in_pieces_is_one_cell(save):
    assert bf.read_tracks(save(np.eye(3, 5, dtype=bool))).positions.tolist() == [[1, 1]]
    labels = TOUCHING.copy()
    labels[:, 30], labels[-1, -1] = 0, 1
    assert_centres(bf.read_tracks(save(labels)), labels)


BLOBS = ndimage.gaussian_filter(MASK * 200.0, 2)
MANY = tissue(side=17, radius=7)
REFUSED = {
    "empty": (MASK * 0, "png", "no cells"),
    "micrograph": (RNG.poisson(BLOBS + 100).astype(np.uint16), "tif", "grey-level"),
    "dark micrograph": (RNG.poisson(BLOBS * MASK / 20).astype(np.uint8), "png", "grey.level"),
    "smooth micrograph": ((ndimage.zoom(BLOBS, 4) // 30).astype(np.uint8), "png", "grey.level"),
    "photograph": (RNG.integers(0, 255, (30, 30, 3), np.uint8), "png", "colour picture"),
    "probabilities": (MASK * 0.9, "npy", "not all labels"),
    "negative": (APART.astype(int) - 1, "npy", "not all labels"),
    "inverted": (255 - 255 * MASK, "png", "inverting a mask"),
    "background of 1": (APART + 1, "png", "Set the background to 0"),
    "touching in reused colours": (COLOURS[TOUCHING % 10 + (TOUCHING > 0)], "png", "reused"),
    "labels that overflowed": (MANY.astype(np.uint8), "png", "16 bits or more"),
    "JPEG": (MASK * 255, "jpg", "JPEG blurs"),
    "Cellpose's pickle": (np.array({"masks": APART}), "npy", "pickled.*Cellpose"),
    "points": (RNG.integers(0, 99, (20, 2)), "npy", "look like coordinates"),
    "a list": (np.arange(5), "npy", "no image"),
    "a number": (np.array(5), "npy", "no image"),
    "text": (np.array([["a", "b"]]), "npy", "no image"),
    "no pixels": (np.zeros((0, 5)), "npy", "no image"),
}


@pytest.mark.parametrize(("pixels", "kind", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_is_no_segmentation_is_refused_by_name(save, pixels, kind, cause):
    with pytest.raises(bf.InputError, match=rf"cells\.{kind}: .*{cause}"):
        bf.read_tracks(save(pixels, kind))


STACK = np.stack([APART, APART * 0, APART, APART, APART])


def shape_of(path, **options):
    facts = bf.inspect(path, **options)
    return facts["frame_range"][1] + 1, facts["dimensions"]


def plain_imagej(**stated):
    """What ImageJ itself writes for a stack that nobody has told it about."""
    lines = ["ImageJ=1.54f", "images=5", "slices=5", *(f"{k}={v}" for k, v in stated.items())]
    return {"description": "\n".join(lines), "metadata": None, "resolution": (2, 2)}


@pytest.mark.parametrize("flavour", [{}, {"imagej": True}, {"ome": True}])
def test_a_marked_stack_is_a_movie_or_3d(save, flavour):
    solid = STACK * (np.arange(5, 30, 5)[:, None, None] >= APART)
    assert shape_of(save(solid, "tif", metadata={"axes": "TYX"}, **flavour)) == (5, 2)
    path = save(solid, "tif", metadata={"axes": "ZYX"}, **flavour)
    assert_centres(bf.read_tracks(path), solid)
    assert shape_of(path, format="labels-movie") == (5, 2)
    both = save(np.stack([solid] * 2), "tif", metadata={"axes": "TZYX"}, **flavour)
    assert shape_of(both) == (2, 3)
    with pytest.raises(bf.InputError, match="single channel"):
        bf.read_tracks(save(solid, "tif", metadata={"axes": "CYX"}, **flavour))


def test_a_movie_keeps_its_interval_and_empty_frames_and_makes_no_tracks(save):
    metadata = {"axes": "TYX", "finterval": 5, "tunit": "min"}
    facts = bf.inspect(save(STACK, "tif", imagej=True, metadata=metadata))
    assert (facts["interval"], facts["time_unit"], facts["empty_frames"]) == (5, "min", 1)
    assert (facts["detections"], facts["tracks"]) == (4 * 36, 0)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("npy", {}),
        ("tif", {}),
        ("tif", {"metadata": None}),
        ("tif", plain_imagej()),
        ("tif", plain_imagej(unit="micron", spacing=0.5)),
    ],
)
def test_an_unmarked_stack_is_not_guessed(save, kind, options):
    path = save(STACK, kind, **options)
    with pytest.raises(bf.InputError, match=r"5 planes are frames or slices.*labels-movie"):
        bf.read_tracks(path)
    assert shape_of(path, format="labels-movie") == (5, 2)
    assert shape_of(path, format="labels-3d")[0] == 1


def test_a_depth_of_its_own_marks_imagejs_slices(save):
    stack = np.zeros((5, 2, 4), np.uint16)
    stack[1, 0, 0], stack[3] = 1, ONE_LABEL
    path = save(stack, "tif", photometric="minisblack", **plain_imagej(unit="um", spacing=3))
    assert bf.read_tracks(path).positions.tolist() == [[0, 0, 3], [1.25, 0.5, 9]]


@pytest.mark.parametrize("kind", ["png", "tif", "npy"])
def test_bytes_decode_as_their_file_does_unless_cut_or_too_large(save, monkeypatch, kind):
    content = save(APART, kind).read_bytes()
    pixels, axes, spacing = decode.decode(content)
    assert (pixels.tolist(), axes, spacing.voxel) == (APART.tolist(), "YX", (1, 1, 1))
    for size in np.linspace(0, len(content) - 5, 20).astype(int):
        with pytest.raises(bf.InputError, match=r"^a\.zip/b: "):
            decode.decode(content[:size], "a.zip/b")
    monkeypatch.setattr(decode, "MAX_PIXELS", APART.size - 1)
    with pytest.raises(bf.InputError, match="6,048 pixels in a plane, over the limit of 6,047"):
        decode.decode(content)


def test_a_vast_image_is_refused_by_its_header(save):
    content = save(MASK).read_bytes()
    header = b"IHDR" + struct.pack(">II", 10**5, 10**5) + content[24:29]
    with pytest.raises(bf.InputError, match="over the limit of 250,000,000"):
        decode.decode(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    content = (
        save(STACK, "npy").read_bytes().replace(b"(5, 72, 84), }     ", b"(500000, 72, 84), }")
    )
    with pytest.raises(bf.InputError, match="over the limit of 4,294,967,296 bytes"):
        decode.decode(content)


def test_a_png_that_would_lose_pixels_is_refused(save):
    damaged = bytearray(save(MASK, compress_level=0).read_bytes())
    damaged[200] ^= 1
    frames = {"save_all": True, "append_images": [Image.fromarray(1 - MASK)]}
    for content, cause in [
        (bytes(damaged), "cannot be read as a PNG"),
        (imagecodecs.png_encode(np.dstack([APART] * 3)), "16 bits a colour"),
        (save(MASK, **frames), "animated"),
    ]:
        with pytest.raises(bf.InputError, match=cause):
            decode.decode(content)


def test_only_a_tiff_needs_the_extra(save, monkeypatch):
    png, tiff = save(APART), save(APART, "tif")
    monkeypatch.setitem(sys.modules, "tifffile", None)
    assert len(bf.read_tracks(png).frame) == 36
    with pytest.raises(bf.InputError, match=r"bettifit\[images\]"):
        bf.read_tracks(tiff)


@pytest.mark.parametrize(("size", "gap", "cells"), [(10, 1, 2), (7, 9, 2), (7, 1, 1)])
def test_two_cells_that_share_a_label_are_counted_apart(save, size, gap, cells):
    labels = np.zeros((60, 70), np.uint16)
    labels[2:12, 2:12], labels[2:12, 20:30], labels[2:12, 40:50] = 1, 2, 3
    labels[30 : 30 + size, 10 : 10 + size] = 4
    labels[30 : 30 + size, 10 + size + gap : 10 + 2 * size + gap] = 4
    tracks = bf.read_tracks(save(labels))
    assert_centres(tracks, labels if cells == 1 else ndimage.label(labels)[0])
    assert tracks.track_ids.tolist() == [1, 2, 3, 4]
