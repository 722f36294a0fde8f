"""Real exports of trackers and simulators, against the answers that come with them."""

import numpy as np
import pytest

import bettifit as bf

FAKE_TRACKS = {"detections": 84, "tracks": 2, "divisions": 2, "frames": 49, "gaps": 1}
FAKE_TRACKS |= {"empty_frames": 1, "length_unit": "µm", "time_unit": "s", "interval": 1}
FAKE_EXTENT = [8.867, 109.037, 3.885, 120.543]
CHASTE = {"format": "chaste", "tracks": 0, "time_unit": "h", "interval": pytest.approx(1 / 120)}
ANSWERS = {
    "trackmate_xml/Celegans-5pc-17timepoints.xml": (
        {"format": "trackmate-xml", "detections": 87, "tracks": 4, "divisions": 4, "frames": 17}
        | {"length_unit": "µm", "time_unit": "min", "interval": 2},
        [8.121, 36.941, 4.461, 50.471, 11.320, 23.744],
    ),
    "trackmate_xml/FakeTracks_v8.xml": (FAKE_TRACKS | {"format": "trackmate-xml"}, FAKE_EXTENT),
    "trackmate_xml/FakeTracks_v3.xml": (
        {"detections": 243, "untracked": 10, "tracks": 4, "divisions": 3, "frames": 50}
        | {"gaps": 1, "length_unit": "pixel"},
        [0, 116.619, 3.873, 127],
    ),
    "trackmate_tracks_xml/example_tracks.xml": (
        {"format": "trackmate-tracks", "detections": 799, "tracks": 176, "frames": 176, "gaps": 53}
        | {"frame_range": [10, 959], "length_unit": "µm", "time_unit": "ms", "interval": 60},
        [5.916, 76.425, 1.444, 54.520],
    ),
    "trackmate_tracks_xml/FakeTracks_ISBI.xml": (
        {"format": "isbi", "detections": 156, "tracks": 6, "frames": 50, "gaps": 1}
        | {"length_unit": None},
        [0, 116.303, 3.959, 120.529],
    ),
    "ctc/Fluo-N2DL-HeLa_01_RES": (
        {"format": "ctc", "detections": 1067, "tracks": 95, "divisions": 23, "frames": 20}
        | {"length_unit": "pixel"},
        [12.749, 1059.696, 13.570, 682.492],
    ),
    "mtrackj/example.mdf": (
        {"format": "mtrackj", "detections": 109, "tracks": 2, "frames": 71}
        | {"frame_range": [1, 71], "length_unit": "pixel"},
        [780, 965.167, 6.833, 578.339],
    ),
    "geff/FakeTracks.geff": (FAKE_TRACKS | {"format": "geff"}, FAKE_EXTENT),
    "physicell/output00000011.xml": (
        {"detections": 76, "cell_types": {"default": 6, "blood_cells": 70}},
        [-32.003, 293.871, -18.464, 197.504],
    ),
    "physicell/output00000012.xml": (
        {"detections": 81, "cell_types": {"default": 6, "blood_cells": 75}},
        [-32.003, 294.959, -18.774, 198.010],
    ),
    "physicell": (
        {"format": "physicell", "detections": 76 + 81, "tracks": 76 + 81 - 74, "frames": 2}
        | {"frame_range": [11, 12], "length_unit": "µm", "time_unit": "min", "interval": 60},
        [-32.003, 294.959, -18.774, 198.010],
    ),
    "chaste/node_based/results.viznodes": (
        CHASTE | {"detections": 3028, "frames": 121},
        [-0.027, 4.522, -0.037, 3.517],
    ),
    "chaste/cell_death": (
        CHASTE | {"detections": 1168, "frames": 61, "cells_per_frame": [6, 25]},
        [0, 4.5, 0, 3.464],
    ),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_public_file_gives_its_known_answer(shared_data, name):
    facts, extent = ANSWERS[name]
    found = bf.read_tracks(shared_data / "tracks" / name).describe()
    assert {key: found[key] for key in facts} == facts
    assert np.ravel(list(found["extent"].values())) == pytest.approx(extent, abs=5e-4)


def test_one_movie_as_trackmate_xml_and_as_geff_has_the_same_steps(shared_data):
    def steps(tracks):
        return sorted(np.hstack([tracks.positions[end] for end in tracks.steps()]).tolist())

    xml = bf.read_tracks(shared_data / "tracks/trackmate_xml/FakeTracks_v8.xml")
    assert steps(xml) == steps(bf.read_tracks(shared_data / "tracks/geff/FakeTracks.geff"))
    assert sum(xml.reading.left_out.values()) == 107 - 84
