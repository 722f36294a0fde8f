"""The Position statistic of Imaris, as a CSV file or a sheet of its workbook."""

from bettifit.data.dialects.base import Dialect

NAME = "imaris"

DIALECTS = [
    Dialect(
        name=NAME,
        signs=["collection", "positionx"],
        roles={
            "frame": ["timeindex", "time"],
            "time": ["birth"],
            "track": ["trackid", "parent"],  # ID names a spot
            "cell_type": ["celltype", "originalcomponentname"],
        },
    ),
    Dialect(
        name=NAME,
        signs=["unit", "category|collection", "id"],
        export="In Imaris, export the statistic Position, whose file ends in _Position.csv.",
        confirm=lambda table: False,  # with positions, it is someone else's table
    ),
]
