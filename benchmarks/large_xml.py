"""Time and peak memory of reading a large TrackMate XML, which this script writes first.

    python benchmarks/large_xml.py [MEGABYTES]

The spots have only TrackMate's required features, so the file holds as many as its size allows.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from machine import peak_megabytes, processor

FRAMES = 200
BYTES_A_SPOT = 263  # with its edge


def write(path: Path, cells: int) -> None:
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 1000, (cells, 2))
    with path.open("w", encoding="utf-8") as file:
        file.write('<TrackMate version="7.14.0">\n<Model spatialunits="µm" timeunits="min">\n')
        file.write(f'<AllSpots nspots="{cells * FRAMES}">\n')
        for frame in range(FRAMES):
            positions += rng.normal(size=positions.shape)
            file.write(f'<SpotsInFrame frame="{frame}">\n')
            file.writelines(
                f'<Spot ID="{id}" name="ID{id}" QUALITY="1.0" POSITION_T="{frame * 2.0}" '
                f'FRAME="{frame}" VISIBILITY="1" RADIUS="5.0" POSITION_X="{x}" POSITION_Y="{y}" '
                'POSITION_Z="0.0" />\n'
                for id, (x, y) in enumerate(positions.tolist(), frame * cells)
            )
            file.write("</SpotsInFrame>\n")
        file.write("</AllSpots>\n<AllTracks>\n")
        for cell in range(cells):
            file.write(f'<Track name="Track_{cell}" TRACK_ID="{cell}">\n')
            file.writelines(
                f'<Edge SPOT_SOURCE_ID="{id}" SPOT_TARGET_ID="{id + cells}" LINK_COST="1.0" />\n'
                for id in range(cell, cells * (FRAMES - 1), cells)
            )
            file.write("</Track>\n")
        file.write("</AllTracks>\n<FilteredTracks>\n")
        file.writelines(f'<TrackID TRACK_ID="{cell}" />\n' for cell in range(cells))
        file.write("</FilteredTracks>\n</Model>\n</TrackMate>\n")


def read(path: str) -> None:
    from bettifit import read_tracks

    wall, cpu = time.perf_counter(), time.process_time()
    tracks = read_tracks(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{tracks}: {wall:.1f} s ({cpu:.1f} s of CPU), peak memory {peak_megabytes():.0f} MB")


def main(megabytes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.xml"
        write(path, max(1, round(megabytes * 1e6 / BYTES_A_SPOT / FRAMES)))
        print(f"{processor()}: {path.stat().st_size / 1e6:.0f} MB of XML", flush=True)
        # A process of its own, so that the peak is the reader's alone.
        subprocess.run([sys.executable, __file__, "--read", path], check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--read", path]:
            read(path)
        case arguments:
            main(float(arguments[0]) if arguments else 500)
