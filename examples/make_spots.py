"""Simulate spots.csv, in the layout of TrackMate's table of spots."""

from pathlib import Path

import bettifit as bf

HERE = Path(__file__).parent
TRUTH = {"drift": 0.4, "diffusion": 2.0}
HEADER = """\
LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME
Label,Spot ID,Track ID,X,Y,Z,T,Frame
Label,Spot ID,Track ID,X,Y,Z,T,Frame
,,,(micron),(micron),(micron),(min),
"""

shape = {"cells": 30, "frames": 24, "interval": 5, "field": (400, 300)}
spots = bf.simulate(f"{HERE}/chemotaxis.py:Chemotaxis", TRUTH, **shape).to_dataframe()
rows = (
    f"ID{s.Index},{s.Index},{s.track_id},{s.x:.3f},{s.y:.3f},0.0,{s.t},{s.frame}\n"
    for s in spots.itertuples()
)
(HERE / "spots.csv").write_text(HEADER + "".join(rows))
