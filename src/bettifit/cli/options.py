"""The options of the commands.

Written by tools/generate_settings.py from the settings classes. Edit those, and run it.
"""

# fmt: off
# ruff: noqa: E501

from pathlib import Path
from typing import Annotated, Literal, TypedDict

from cyclopts import Parameter

# The options that are written NAME=VALUE, each with an example; and those of sizes.
PAIRS = {"columns": "x=Xpos", "priors": "C=1.5", "setup": "field=500x400", "grid": "C=1,2,3", "constants": "C=1.8", "ranges": "rate=1,5"}
SIZES = ["pixel_size", "spacing"]


class ReadingOptions(TypedDict, total=False):
    """The options of reading a file."""

    interval: Annotated[float, Parameter(name=["--interval"], help="The time from one frame number to the next, in place of any that the file states.", group="Reading the data")]
    format: Annotated[str, Parameter(name=["--format"], help="The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.", group="Reading the data")]
    columns: Annotated[list[str], Parameter(name=["--column"], help="The table's own name for each role, or the column's number from 1. An empty name says that no column has the role. Write it as in `--column x=Xpos`. Repeat it for more.", group="Reading the data")]
    pixel_size: Annotated[str, Parameter(name=["--pixel-size"], help="One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration. Write it as in `--pixel-size 0.3,0.3,2`.", group="Reading the data")]
    movie: Annotated[str, Parameter(name=["--movie"], help="The one movie to use, of a file that pools several.", group="Reading the data")]
    length_unit: Annotated[str, Parameter(name=["--length-unit"], help="The unit of the positions, where the file states none, or of the pixel size.", group="Reading the data")]
    time_unit: Annotated[str, Parameter(name=["--time-unit"], help="The unit of time, where the file states none.", group="Reading the data")]


class DemoOptions(TypedDict, total=False):
    """The options of `demo`."""

    workers: Annotated[int, Parameter(name=["--workers"], help="The number of processes that simulate, and of threads that analyse. By default all available cores.")]


class MeasureOptions(TypedDict, total=False):
    """The options of `measure`."""

    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    units: Annotated[str, Parameter(name=["--units"], help="The units of length and time in which to report, written as those of a speed. Write it as in `--units um/min`. By default the data's own, unless a speed in them is under 0.01 or over 1,000.")]
    time_scale: Annotated[float, Parameter(name=["--time-scale"], help="The time over which a step is measured, in the data's unit of time. A longer one is less affected by error of localisation. By default one frame; or the shortest time that suits the frame rates of all movies.")]
    axis: Annotated[str, Parameter(name=["--axis"], help="A direction along which to give the forward migration index, beside x, y and z. It is a vector, or an axis such as `-x`. Write it as in `--axis 1,1`.", allow_leading_hyphen=True)]
    towards: Annotated[str, Parameter(name=["--towards"], help="A point towards which to give the forward migration index. It is in the units of the positions, after any `pixel_size`. Write it as in `--towards 82,85`.", allow_leading_hyphen=True)]
    wound: Annotated[bool, Parameter(name=["--wound"], help="Whether the movies open with a wound, whose closure is then measured. By default as found.", negative="--no-wound")]
    interval: Annotated[float, Parameter(name=["--interval"], help="The time from one frame number to the next, in place of any that the file states.", group="Reading the data")]
    format: Annotated[str, Parameter(name=["--format"], help="The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.", group="Reading the data")]
    columns: Annotated[list[str], Parameter(name=["--column"], help="The table's own name for each role, or the column's number from 1. An empty name says that no column has the role. Write it as in `--column x=Xpos`. Repeat it for more.", group="Reading the data")]
    pixel_size: Annotated[str, Parameter(name=["--pixel-size"], help="One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration. Write it as in `--pixel-size 0.3,0.3,2`.", group="Reading the data")]
    movie: Annotated[str, Parameter(name=["--movie"], help="The one movie to use, of a file that pools several.", group="Reading the data")]
    length_unit: Annotated[str, Parameter(name=["--length-unit"], help="The unit of the positions, where the file states none, or of the pixel size.", group="Reading the data")]
    time_unit: Annotated[str, Parameter(name=["--time-unit"], help="The unit of time, where the file states none.", group="Reading the data")]
    frames: Annotated[str, Parameter(name=["--frames"], help="The first and the last frame to use, as the file numbers them. Write it as in `--frames 10,50`. By default all.", group="Choosing a part", allow_leading_hyphen=True)]
    region: Annotated[str, Parameter(name=["--region"], help="The part of the field to use, as the least and greatest x, then y, and if you wish z. They are in the units of the positions, after any `pixel_size`. Write it as in `--region 0,400,100,300`. By default the whole field.", group="Choosing a part", allow_leading_hyphen=True)]
    min_track_length: Annotated[int, Parameter(name=["--min-track-length"], help="The fewest detections that a track must have, within those frames and that region. By default all tracks are used.", group="Choosing a part")]
    control: Annotated[str, Parameter(name=["--control"], help="The condition that the others are compared with. By default one with a usual name, such as control, vehicle or DMSO; else the first.", group="Comparing conditions")]
    block: Annotated[str, Parameter(name=["--block"], help="The column, such as the day or the donor, within whose values wells are compared. With `none`, all wells are compared alike. By default one with a usual name, such as day, donor or repeat.", group="Comparing conditions")]
    compare: Annotated[list[str], Parameter(name=["--compare"], help="The pairs of conditions to compare, where `A:B` is A against B. `all` is every pair. Write it as in `--compare drug:vehicle`. Repeat it for more. By default each condition against the control.", group="Comparing conditions")]


class FitOptions(TypedDict, total=False):
    """The options of `fit`."""

    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    models: Annotated[str, Parameter(name=["--models", "--model"], help="The candidates. Name your own as `my_model.py:Chemotaxis`, or in Python pass it. Write it as in `--models dorsogna,alignment`. By default `dorsogna`, `alignment`, `random-walk`, `vicsek`, `migration`.")]
    mechanisms: Annotated[str, Parameter(name=["--mechanisms"], help="Also fit crawling cells with these mechanisms, each switched on or asked about. `ask` alone learns which of them all the data need. Write it as in `--mechanisms repulsion,polar=ask`.")]
    summaries: Annotated[str, Parameter(name=["--summaries"], help="Your own functions of tracks, to compare as well. Write it as in `--summaries my_summary.py:spread`.")]
    runs: Annotated[int, Parameter(name=["--runs"], help="The simulations of each model from its prior. Naming a model takes at least 100. If you give a number, every model gets that many. By default 1000, but about 100 for a model that is decisively out; for a plate, 2000.")]
    method: Annotated[Literal["learned", "ensemble", "smc", "abc", "aabc"], Parameter(name=["--method"], help="The method of inference. `smc` sharpens the posteriors of `learned` with more runs, and `ensemble` suits models that only roughly fit. `abc` and `aabc` are the published methods. By default `learned`.")]
    preset: Annotated[Literal["topaz"], Parameter(name=["--preset"], help="Use the published set-up, in place of one taken from the data.")]
    duration: Annotated[str, Parameter(name=["--duration"], help="The time from the start to fixed images, which are then fitted in place of a movie. Give one for all the images, or one for each. Write it as in `--duration 48`. By default the data are a movie.")]
    first_image: Annotated[list[Path], Parameter(name=["--first-image"], help="The cells at time 0 of the fixed images: one file for all, or one for each. Write it as in `--first-image day0.csv`. Repeat it for more. By default none, or the first frame of a file that has several.")]
    start: Annotated[Literal["data", "random", "shared", "even", "scratch", "disc"], Parameter(name=["--start"], help="Where simulations start: from the data's cells (`data`), each at random (`random`), or all from the start that `simulate` draws from the same seed (`shared`). The cells of fixed images start `even`, beside a `scratch`, or in a `disc`. By default `data`; under the preset, `random`; for images without a first, `even`.")]
    start_width: Annotated[float, Parameter(name=["--start-width"], help="The width of the scratch, or the diameter of the disc, in which images start.")]
    start_cells: Annotated[int, Parameter(name=["--start-cells"], help="The cells that the field of a fixed image held at the start. By default as many as at the end.")]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"], Parameter(name=["--walls"], help="What the edges of the field do. By default `periodic`; for a thin 3D field, `slab`; under the preset, `wrap`.")]
    priors: Annotated[list[str], Parameter(name=["--prior"], help="A value or a prior for each constant, named as `constant` or `model.constant`. A prior is two bounds, text such as `loguniform(1, 9)`, `integers(1, 5)` or `choice(round, square)`, or in Python a frozen SciPy distribution. Write it as in `--prior C=1.5`. Repeat it for more. By default scaled to the data.")]
    constraints: Annotated[list[str], Parameter(name=["--constraint"], help="Inequalities that every run and every draw must meet. Write it as in `--constraint a<b`. Repeat it for more.")]
    prior_from: Annotated[str, Parameter(name=["--prior-from"], help="An earlier fit, whose posterior is the prior of this one. It is a folder or, in Python, a result. Write it as in `--prior-from first-out`. By default none.")]
    setup: Annotated[list[str], Parameter(name=["--setup"], help="The `field`, `cells` and `frames` of a declared set-up, in which replicates share their runs, and from which further movies are judged with none. Write it as in `--setup field=500x400`. Repeat it for more. By default taken from each movie.")]
    detected: Annotated[float, Parameter(name=["--detected"], help="The share of the cells that the data hold. By default 1.")]
    wound: Annotated[bool, Parameter(name=["--wound"], help="Whether the movie opens with a wound, whose debris is left out. By default as found.", negative="--no-wound")]
    cell_types: Annotated[str, Parameter(name=["--cell-types"], help="The types of cell to tell apart. `false` or `none` treats all cells alike. Write it as in `--cell-types A,B`. By default as found.")]
    axis: Annotated[str, Parameter(name=["--axis"], help="The direction of a cue, if you know it. It is a vector, or an axis such as `-x`. Write it as in `--axis 1,1`. By default inferred.", allow_leading_hyphen=True)]
    towards: Annotated[str, Parameter(name=["--towards"], help="The place of a source, if you know it. It is in the units of the positions, after any `pixel_size`. Write it as in `--towards 82,85`. By default inferred.", allow_leading_hyphen=True)]
    cue_changes: Annotated[str, Parameter(name=["--cue-changes"], help="The one or two frames at which a cue is switched on, off or round, if you know them. Write it as in `--cue-changes 12,36`. By default inferred.")]
    holdout: Annotated[float, Parameter(name=["--holdout"], help="The share of the last frames that is kept from the fit, to see how well it predicts them. By default 0.")]
    bank: Annotated[Path, Parameter(name=["--bank"], help="A bank that keeps the simulations. Those that it holds are reused. By default `bank` in the output folder.", group="Running the simulations")]
    threads: Annotated[int, Parameter(name=["--threads"], help="The threads of each run, in BLAS, OpenMP and Numba, and in a program that it starts. More may round sums differently. By default 1.", group="Running the simulations")]
    timeout: Annotated[float, Parameter(name=["--timeout"], help="The seconds after which a run of your own Python model is stopped and tried again. A program has a `timeout` of its own. By default 3600.", group="Running the simulations")]
    scheduler: Annotated[str, Parameter(name=["--scheduler"], help="The address of a Dask scheduler to simulate on, or in Python a `Client`. `local` ignores the study's `cluster`. Write it as in `--scheduler tcp://host:8786`.", group="Running the simulations")]
    seed: Annotated[int, Parameter(name=["--seed"], help="The seed of every random draw. By default 0.")]
    workers: Annotated[int, Parameter(name=["--workers"], help="The number of processes that simulate, and of threads that analyse. By default all available cores.")]
    interval: Annotated[float, Parameter(name=["--interval"], help="The time from one frame number to the next, in place of any that the file states.", group="Reading the data")]
    format: Annotated[str, Parameter(name=["--format"], help="The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.", group="Reading the data")]
    columns: Annotated[list[str], Parameter(name=["--column"], help="The table's own name for each role, or the column's number from 1. An empty name says that no column has the role. Write it as in `--column x=Xpos`. Repeat it for more.", group="Reading the data")]
    pixel_size: Annotated[str, Parameter(name=["--pixel-size"], help="One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration. Write it as in `--pixel-size 0.3,0.3,2`.", group="Reading the data")]
    movie: Annotated[str, Parameter(name=["--movie"], help="The one movie to use, of a file that pools several.", group="Reading the data")]
    length_unit: Annotated[str, Parameter(name=["--length-unit"], help="The unit of the positions, where the file states none, or of the pixel size.", group="Reading the data")]
    time_unit: Annotated[str, Parameter(name=["--time-unit"], help="The unit of time, where the file states none.", group="Reading the data")]
    frames: Annotated[str, Parameter(name=["--frames"], help="The first and the last frame to use, as the file numbers them. Write it as in `--frames 10,50`. By default all.", group="Choosing a part", allow_leading_hyphen=True)]
    region: Annotated[str, Parameter(name=["--region"], help="The part of the field to use, as the least and greatest x, then y, and if you wish z. They are in the units of the positions, after any `pixel_size`. Write it as in `--region 0,400,100,300`. By default the whole field.", group="Choosing a part", allow_leading_hyphen=True)]
    min_track_length: Annotated[int, Parameter(name=["--min-track-length"], help="The fewest detections that a track must have, within those frames and that region. By default all tracks are used.", group="Choosing a part")]
    control: Annotated[str, Parameter(name=["--control"], help="The condition that the others are compared with. By default one with a usual name, such as control, vehicle or DMSO; else the first.", group="Comparing conditions")]
    block: Annotated[str, Parameter(name=["--block"], help="The column, such as the day or the donor, within whose values wells are compared. With `none`, all wells are compared alike. By default one with a usual name, such as day, donor or repeat.", group="Comparing conditions")]
    compare: Annotated[list[str], Parameter(name=["--compare"], help="The pairs of conditions to compare, where `A:B` is A against B. `all` is every pair. Write it as in `--compare drug:vehicle`. Repeat it for more. By default each condition against the control.", group="Comparing conditions")]


class WoundOptions(TypedDict, total=False):
    """The options of `wound`."""

    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    assume: Annotated[bool, Parameter(name=["--assume"], help="Measure the largest hole even if it does not look like a wound. The rules for the field, the gap and the front still hold.")]
    interval: Annotated[float, Parameter(name=["--interval"], help="The time from one frame number to the next, in place of any that the file states.", group="Reading the data")]
    format: Annotated[str, Parameter(name=["--format"], help="The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.", group="Reading the data")]
    columns: Annotated[list[str], Parameter(name=["--column"], help="The table's own name for each role, or the column's number from 1. An empty name says that no column has the role. Write it as in `--column x=Xpos`. Repeat it for more.", group="Reading the data")]
    pixel_size: Annotated[str, Parameter(name=["--pixel-size"], help="One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration. Write it as in `--pixel-size 0.3,0.3,2`.", group="Reading the data")]
    movie: Annotated[str, Parameter(name=["--movie"], help="The one movie to use, of a file that pools several.", group="Reading the data")]
    length_unit: Annotated[str, Parameter(name=["--length-unit"], help="The unit of the positions, where the file states none, or of the pixel size.", group="Reading the data")]
    time_unit: Annotated[str, Parameter(name=["--time-unit"], help="The unit of time, where the file states none.", group="Reading the data")]


class PhasesOptions(TypedDict, total=False):
    """The options of `phases`."""

    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    grid: Annotated[list[str], Parameter(name=["--grid"], help="The values of each parameter to sweep: a list, `linspace(a, b, n)` or `geomspace(a, b, n)`. With a grid of your own, fix the other constants. Write it as in `--grid C=1,2,3`. Repeat it for more. By default the paper's, or 11 values across the prior of each constant that has no value.")]
    homology: Annotated[Literal[0, 1], Parameter(name=["--homology"], help="Group, and find the nearest simulations, by loops (1) or by clusters (0). By default 1.")]
    periodic: Annotated[bool, Parameter(name=["--periodic"], help="Let the simulations' loops wrap round periodic walls. Placing ignores it, as a snapshot has no walls.")]
    pooled: Annotated[int, Parameter(name=["--pooled"], help="The late snapshots behind each grid point's diagram. The paper has 1. By default 4 for each replicate, up to 800 bars.")]
    groups: Annotated[int, Parameter(name=["--groups"], help="The number of phases to cut the map into. By default as suggested.")]
    snapshot_groups: Annotated[int, Parameter(name=["--snapshot-groups"], help="The number of groups to sort your snapshots into. By default as suggested.")]
    contact: Annotated[float, Parameter(name=["--contact"], help="The distance within which simulated cells count as neighbours. A loop is an H1 bar that dies beyond 1.413 times it. By default the model's, or 1.5 median spacings.")]
    order: Annotated[str, Parameter(name=["--order"], help="Your own order parameter: a function from an array of positions to a number. Name it as `my_order.py:sortedness`, or in Python pass it. By default only the mean number of neighbours.")]
    start: Annotated[str, Parameter(name=["--start"], help="A file of cells, from whose first frame every run starts. In Python it may also be a table or an array of positions. By default each run draws its own.")]
    at: Annotated[list[int], Parameter(name=["--at"], help="The frames of a movie to place and group. Repeat it for more. By default the last.")]
    robustness: Annotated[bool, Parameter(name=["--robustness"], help="Add the distances between phases under cropping, lost cells and time, from 10 runs of each.")]
    model: Annotated[str, Parameter(name=["--model"], help="The model to simulate. Name your own as `my_model.py:Chemotaxis`, or in Python pass it. By default a study's only program; else, for phases, `run-and-tumble`.")]
    constants: Annotated[list[str], Parameter(name=["--set"], help="A fixed value for each of the model's other constants, or for a table's known parameters. Write it as in `--set C=1.8`. Repeat it for more. By default as published.")]
    replicates: Annotated[int, Parameter(name=["--replicates"], help="The runs at each grid point or value. More make the borders of phases smoother. By default 1 for phases, for `wright-fisher` and for several parameters; else 4.")]
    bank: Annotated[Path, Parameter(name=["--bank"], help="A bank that keeps the simulations. Those that it holds are reused. By default `bank` in the output folder.", group="Running the simulations")]
    threads: Annotated[int, Parameter(name=["--threads"], help="The threads of each run, in BLAS, OpenMP and Numba, and in a program that it starts. More may round sums differently. By default 1.", group="Running the simulations")]
    timeout: Annotated[float, Parameter(name=["--timeout"], help="The seconds after which a run of your own Python model is stopped and tried again. A program has a `timeout` of its own. By default 3600.", group="Running the simulations")]
    scheduler: Annotated[str, Parameter(name=["--scheduler"], help="The address of a Dask scheduler to simulate on, or in Python a `Client`. `local` ignores the study's `cluster`. Write it as in `--scheduler tcp://host:8786`.", group="Running the simulations")]
    seed: Annotated[int, Parameter(name=["--seed"], help="The seed of every random draw. By default 0.")]
    workers: Annotated[int, Parameter(name=["--workers"], help="The number of processes that simulate, and of threads that analyse. By default all available cores.")]
    cells: Annotated[int, Parameter(name=["--cells"], help="The number of cells at the start. By default 300; for `run-and-tumble` 200, or 100 with proliferation.", group="The set-up of runs")]
    frames: Annotated[int, Parameter(name=["--frames"], help="The number of frames. By default 120; for `run-and-tumble` 81.", group="The set-up of runs")]
    interval: Annotated[float, Parameter(name=["--interval"], help="The time from one simulated frame to the next. By default 1/6; for `run-and-tumble` 50.", group="The set-up of runs")]
    field: Annotated[list[str], Parameter(name=["--field"], help="The width, the height and, for 3D, the depth of the field. Write it as in `--field 20 20`. By default 29.0406 by 22.1262; for `run-and-tumble` 20 by 20.", group="The set-up of runs", consume_multiple=True)]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"], Parameter(name=["--walls"], help="What the edges of the field do. By default `wrap`; for `run-and-tumble` `periodic`.", group="The set-up of runs")]
    cell_types: Annotated[str, Parameter(name=["--cell-types"], help="The types of cell: names alone for equal shares, or each name with its share on any scale. Write it as in `--cell-types A=0.3,B=0.7`.", group="The set-up of runs")]
    format: Annotated[str, Parameter(name=["--format"], help="The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.", group="Reading the data")]
    columns: Annotated[list[str], Parameter(name=["--column"], help="The table's own name for each role, or the column's number from 1. An empty name says that no column has the role. Write it as in `--column x=Xpos`. Repeat it for more.", group="Reading the data")]
    pixel_size: Annotated[str, Parameter(name=["--pixel-size"], help="One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration. Write it as in `--pixel-size 0.3,0.3,2`.", group="Reading the data")]
    movie: Annotated[str, Parameter(name=["--movie"], help="The one movie to use, of a file that pools several.", group="Reading the data")]
    length_unit: Annotated[str, Parameter(name=["--length-unit"], help="The unit of the positions, where the file states none, or of the pixel size.", group="Reading the data")]
    time_unit: Annotated[str, Parameter(name=["--time-unit"], help="The unit of time, where the file states none.", group="Reading the data")]


class NecrosisOptions(TypedDict, total=False):
    """The options of `necrosis`."""

    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    necrotic: Annotated[str, Parameter(name=["--necrotic"], help="The label or labels of necrosis. Write it as in `--necrotic 1,5`. By default as in BraTS.")]
    enhancing: Annotated[str, Parameter(name=["--enhancing"], help="The label or labels of the enhancing tumour. Write it as in `--enhancing 3`. By default as in BraTS.")]
    spacing: Annotated[str, Parameter(name=["--spacing"], help="The size of a pixel: one number, or those of slice, row and column in that order. Write it as in `--spacing 5,0.9,0.9`. By default from the file, or 1.")]
    drop_smallest: Annotated[float, Parameter(name=["--drop-smallest"], help="The share of the slices, those with the smallest cores, that is not grouped. By default 0.1.")]
    groups: Annotated[int, Parameter(name=["--groups"], help="The number of groups to form, however small the cohort. By default as suggested.")]
    subgroups: Annotated[int, Parameter(name=["--subgroups"], help="The number of parts to divide the middle one of four groups into. By default as suggested.")]
    resamples: Annotated[int, Parameter(name=["--resamples"], help="How often the patients are drawn anew, to test the groups. By default 100.")]
    indices_only: Annotated[bool, Parameter(name=["--indices-only"], help="Write the tables, without the groups and the report.")]
    seed: Annotated[int, Parameter(name=["--seed"], help="The seed of every random draw. By default 0.")]
    workers: Annotated[int, Parameter(name=["--workers"], help="The number of processes that simulate, and of threads that analyse. By default all available cores.")]


class CalibrateOptions(TypedDict, total=False):
    """The options of `calibrate`."""

    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    parameter: Annotated[list[str], Parameter(name=["--parameter"], help="The table's column, or the model's constant, to estimate. Several are estimated jointly. Repeat it for more. By default a model's only free constant.")]
    values: Annotated[str, Parameter(name=["--values"], help="The 2 to 200 values at which to simulate: a list, `linspace(a, b, n)` or `geomspace(a, b, n)`. Write it as in `--values 1,2,5`. By default as published, or 7 across the prior.")]
    ranges: Annotated[list[str], Parameter(name=["--range"], help="With a model and several parameters, the range over which to simulate each: two numbers, or `loguniform(low, high)`. Write it as in `--range rate=1,5`. Repeat it for more. By default that of its prior.")]
    points: Annotated[int, Parameter(name=["--points"], help="With a model and several parameters, the number of points in the space-filling design. By default 20 for each parameter.")]
    batch: Annotated[int, Parameter(name=["--batch"], help="With several parameters, the number of points to propose for the next runs. By default 8.")]
    rounds: Annotated[int, Parameter(name=["--rounds"], help="With a model and several parameters, the number of proposed batches to simulate before answering. By default none.")]
    features: Annotated[str, Parameter(name=["--features"], help="The columns that are features, whatever they are called. Write it as in `--features length,loops`. By default all that both sides have.")]
    summaries: Annotated[str, Parameter(name=["--summaries"], help="Your own functions of the model's output, which give the features. Write it as in `--summaries my_summary.py:spread`.")]
    preset: Annotated[Literal["wright-fisher", "tumour"], Parameter(name=["--preset"], help="Use the priors published for this simulator, in place of ones scaled to the data.")]
    skip_comparison: Annotated[bool, Parameter(name=["--skip-comparison"], help="Leave out the test of every method on held-out groups, which takes 20 of them at most.")]
    length_unit: Annotated[str, Parameter(name=["--length-unit"], help="The unit of an observed vessel network that states none.")]
    model: Annotated[str, Parameter(name=["--model"], help="The model to simulate. Name your own as `my_model.py:Chemotaxis`, or in Python pass it. By default a study's only program; else, for phases, `run-and-tumble`.")]
    constants: Annotated[list[str], Parameter(name=["--set"], help="A fixed value for each of the model's other constants, or for a table's known parameters. Write it as in `--set C=1.8`. Repeat it for more. By default as published.")]
    replicates: Annotated[int, Parameter(name=["--replicates"], help="The runs at each grid point or value. More make the borders of phases smoother. By default 1 for phases, for `wright-fisher` and for several parameters; else 4.")]
    bank: Annotated[Path, Parameter(name=["--bank"], help="A bank that keeps the simulations. Those that it holds are reused. By default `bank` in the output folder.", group="Running the simulations")]
    threads: Annotated[int, Parameter(name=["--threads"], help="The threads of each run, in BLAS, OpenMP and Numba, and in a program that it starts. More may round sums differently. By default 1.", group="Running the simulations")]
    timeout: Annotated[float, Parameter(name=["--timeout"], help="The seconds after which a run of your own Python model is stopped and tried again. A program has a `timeout` of its own. By default 3600.", group="Running the simulations")]
    scheduler: Annotated[str, Parameter(name=["--scheduler"], help="The address of a Dask scheduler to simulate on, or in Python a `Client`. `local` ignores the study's `cluster`. Write it as in `--scheduler tcp://host:8786`.", group="Running the simulations")]
    seed: Annotated[int, Parameter(name=["--seed"], help="The seed of every random draw. By default 0.")]
    workers: Annotated[int, Parameter(name=["--workers"], help="The number of processes that simulate, and of threads that analyse. By default all available cores.")]
    cells: Annotated[int, Parameter(name=["--cells"], help="The number of cells at the start. By default 300; for `run-and-tumble` 200, or 100 with proliferation.", group="The set-up of runs")]
    frames: Annotated[int, Parameter(name=["--frames"], help="The number of frames. By default 120; for `run-and-tumble` 81.", group="The set-up of runs")]
    interval: Annotated[float, Parameter(name=["--interval"], help="The time from one simulated frame to the next. By default 1/6; for `run-and-tumble` 50.", group="The set-up of runs")]
    field: Annotated[list[str], Parameter(name=["--field"], help="The width, the height and, for 3D, the depth of the field. Write it as in `--field 20 20`. By default 29.0406 by 22.1262; for `run-and-tumble` 20 by 20.", group="The set-up of runs", consume_multiple=True)]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"], Parameter(name=["--walls"], help="What the edges of the field do. By default `wrap`; for `run-and-tumble` `periodic`.", group="The set-up of runs")]
    cell_types: Annotated[str, Parameter(name=["--cell-types"], help="The types of cell: names alone for equal shares, or each name with its share on any scale. Write it as in `--cell-types A=0.3,B=0.7`.", group="The set-up of runs")]


class SimulateOptions(TypedDict, total=False):
    """The options of `simulate`."""

    seed: Annotated[int, Parameter(name=["--seed"], help="The seed of every random draw. By default 0.")]
    cells: Annotated[int, Parameter(name=["--cells"], help="The number of cells at the start. By default 300; for `run-and-tumble` 200, or 100 with proliferation.", group="The set-up of runs")]
    frames: Annotated[int, Parameter(name=["--frames"], help="The number of frames. By default 120; for `run-and-tumble` 81.", group="The set-up of runs")]
    interval: Annotated[float, Parameter(name=["--interval"], help="The time from one simulated frame to the next. By default 1/6; for `run-and-tumble` 50.", group="The set-up of runs")]
    field: Annotated[list[str], Parameter(name=["--field"], help="The width, the height and, for 3D, the depth of the field. Write it as in `--field 20 20`. By default 29.0406 by 22.1262; for `run-and-tumble` 20 by 20.", group="The set-up of runs", consume_multiple=True)]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"], Parameter(name=["--walls"], help="What the edges of the field do. By default `wrap`; for `run-and-tumble` `periodic`.", group="The set-up of runs")]
    cell_types: Annotated[str, Parameter(name=["--cell-types"], help="The types of cell: names alone for equal shares, or each name with its share on any scale. Write it as in `--cell-types A=0.3,B=0.7`.", group="The set-up of runs")]


class ArrayOptions(TypedDict, total=False):
    """The options of a job array."""

    parts: Annotated[int, Parameter(name=["--parts"], help="The jobs to share the runs among, at most one for each run. SLURM and LSF allow about 1,000 unless the site says otherwise. By default 100.", group="The array")]
    at_once: Annotated[int, Parameter(name=["--at-once"], help="The number of parts that may run at the same time.", group="The array")]
    batch_seconds: Annotated[float, Parameter(name=["--batch-seconds"], help="The work in each file of the bank, which a sudden kill would lose. By default 60.", group="The array")]
    system: Annotated[str, Parameter(name=["--system"], help="The batch system. `pbs` is PBS Professional or OpenPBS. By default `slurm`.", group="The array")]
    walltime: Annotated[str, Parameter(name=["--walltime"], help="The time limit of each job, such as `4:00:00`, `1-12:00:00`, `90m`, `4h` or `2d`. It must hold a few runs. By default the queue's for an array; 30m for a cluster.", group="The array")]
    memory: Annotated[str, Parameter(name=["--memory"], help="The memory of each job, such as `500M` or `4G`. By default the queue's for an array; 2G a core for a cluster.", group="The array")]
    queue: Annotated[str, Parameter(name=["--queue"], help="The partition or queue. A name with a space or a quote is refused.", group="The array")]
    account: Annotated[str, Parameter(name=["--account"], help="The account or project to charge. A name with a space or a quote is refused.", group="The array")]
    directives: Annotated[list[str], Parameter(name=["--directive"], help="Further lines of options for the batch system, such as `--qos=long`. Write it as in `--directive=--qos=long`. Repeat it for more.", group="The array", allow_leading_hyphen=True)]
    prologue: Annotated[list[str], Parameter(name=["--prologue"], help="Shell commands that each job runs first, such as `module load gcc`. Repeat it for more.", group="The array")]
