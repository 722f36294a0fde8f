"""The keywords of the public functions.

Written by tools/generate_settings.py from the settings classes. Edit those, and run it.
"""

# fmt: off
# ruff: noqa: E501

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Annotated, Any, Literal, TypedDict

from bettifit.api.signatures import Keyword


class ReadingKeywords(TypedDict, total=False):
    """The keywords of reading a file."""

    interval: Annotated[float | None, Keyword(None, "The time from one frame number to the next, in place of any that the file states.")]
    format: Annotated[str | None, Keyword(None, "The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.")]
    columns: Annotated[Mapping[str, str] | None, Keyword(None, "The table's own name for each role, or the column's number from 1. An empty name says that no column has the role.")]
    pixel_size: Annotated[float | Sequence[float] | None, Keyword(None, "One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration.")]
    movie: Annotated[str | None, Keyword(None, "The one movie to use, of a file that pools several.")]
    length_unit: Annotated[str | None, Keyword(None, "The unit of the positions, where the file states none, or of the pixel size.")]
    time_unit: Annotated[str | None, Keyword(None, "The unit of time, where the file states none.")]


class DemoKeywords(TypedDict, total=False):
    """The keywords of `demo`."""

    workers: Annotated[int | None, Keyword(None, "The number of processes that simulate, and of threads that analyse. By default all available cores.")]


class MeasureKeywords(TypedDict, total=False):
    """The keywords of `measure`."""

    output: Annotated[str | PathLike[str] | None, Keyword(None, "The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    units: Annotated[str | None, Keyword(None, "The units of length and time in which to report, written as those of a speed. By default the data's own, unless a speed in them is under 0.01 or over 1,000.")]
    time_scale: Annotated[float | None, Keyword(None, "The time over which a step is measured, in the data's unit of time. A longer one is less affected by error of localisation. By default one frame; or the shortest time that suits the frame rates of all movies.")]
    axis: Annotated[str | Sequence[float] | None, Keyword(None, "A direction along which to give the forward migration index, beside x, y and z. It is a vector, or an axis such as `-x`.")]
    towards: Annotated[str | Sequence[float] | None, Keyword(None, "A point towards which to give the forward migration index. It is in the units of the positions, after any `pixel_size`.")]
    wound: Annotated[bool | None, Keyword(None, "Whether the movies open with a wound, whose closure is then measured. By default as found.")]
    interval: Annotated[float | None, Keyword(None, "The time from one frame number to the next, in place of any that the file states.")]
    format: Annotated[str | None, Keyword(None, "The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.")]
    columns: Annotated[Mapping[str, str] | None, Keyword(None, "The table's own name for each role, or the column's number from 1. An empty name says that no column has the role.")]
    pixel_size: Annotated[float | Sequence[float] | None, Keyword(None, "One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration.")]
    movie: Annotated[str | None, Keyword(None, "The one movie to use, of a file that pools several.")]
    length_unit: Annotated[str | None, Keyword(None, "The unit of the positions, where the file states none, or of the pixel size.")]
    time_unit: Annotated[str | None, Keyword(None, "The unit of time, where the file states none.")]
    frames: Annotated[str | Sequence[int] | None, Keyword(None, "The first and the last frame to use, as the file numbers them. By default all.")]
    region: Annotated[str | Sequence[float] | None, Keyword(None, "The part of the field to use, as the least and greatest x, then y, and if you wish z. They are in the units of the positions, after any `pixel_size`. By default the whole field.")]
    min_track_length: Annotated[int | None, Keyword(None, "The fewest detections that a track must have, within those frames and that region. By default all tracks are used.")]
    control: Annotated[str | None, Keyword(None, "The condition that the others are compared with. By default one with a usual name, such as control, vehicle or DMSO; else the first.")]
    block: Annotated[str | None, Keyword(None, "The column, such as the day or the donor, within whose values wells are compared. With `none`, all wells are compared alike. By default one with a usual name, such as day, donor or repeat.")]
    compare: Annotated[str | Sequence[str], Keyword((), "The pairs of conditions to compare, where `A:B` is A against B. `all` is every pair. By default each condition against the control.")]


class FitKeywords(TypedDict, total=False):
    """The keywords of `fit`."""

    output: Annotated[str | PathLike[str] | None, Keyword(None, "The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    models: Annotated[object, Keyword(None, "The candidates. Name your own as `my_model.py:Chemotaxis`, or in Python pass it. By default `dorsogna`, `alignment`, `random-walk`, `vicsek`, `migration`.")]
    mechanisms: Annotated[str | Sequence[str] | Mapping[str, bool | str], Keyword({}, "Also fit crawling cells with these mechanisms, each switched on or asked about. `ask` alone learns which of them all the data need.")]
    summaries: Annotated[object, Keyword((), "Your own functions of tracks, to compare as well.")]
    imports: Annotated[Mapping[str, Mapping[str, Any]], Keyword({}, "Existing runs by name, each with the settings of an import. Without `models`, they join the default candidates.")]
    runs: Annotated[int | None, Keyword(None, "The simulations of each model from its prior. Naming a model takes at least 100. If you give a number, every model gets that many. By default 1000, but about 100 for a model that is decisively out; for a plate, 2000.")]
    method: Annotated[Literal["learned", "ensemble", "smc", "abc", "aabc"], Keyword("learned", "The method of inference. `smc` sharpens the posteriors of `learned` with more runs, and `ensemble` suits models that only roughly fit. `abc` and `aabc` are the published methods. By default `learned`.")]
    preset: Annotated[Literal["topaz"] | None, Keyword(None, "Use the published set-up, in place of one taken from the data.")]
    duration: Annotated[float | str | Sequence[float] | None, Keyword(None, "The time from the start to fixed images, which are then fitted in place of a movie. Give one for all the images, or one for each. By default the data are a movie.")]
    first_image: Annotated[object, Keyword(None, "The cells at time 0 of the fixed images: one file for all, or one for each. By default none, or the first frame of a file that has several.")]
    start: Annotated[Literal["data", "random", "shared", "even", "scratch", "disc"] | None, Keyword(None, "Where simulations start: from the data's cells (`data`), each at random (`random`), or all from the start that `simulate` draws from the same seed (`shared`). The cells of fixed images start `even`, beside a `scratch`, or in a `disc`. By default `data`; under the preset, `random`; for images without a first, `even`.")]
    start_width: Annotated[float | None, Keyword(None, "The width of the scratch, or the diameter of the disc, in which images start.")]
    start_cells: Annotated[int | None, Keyword(None, "The cells that the field of a fixed image held at the start. By default as many as at the end.")]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"] | None, Keyword(None, "What the edges of the field do. By default `periodic`; for a thin 3D field, `slab`; under the preset, `wrap`.")]
    priors: Annotated[Mapping[str, Any], Keyword({}, "A value or a prior for each constant, named as `constant` or `model.constant`. A prior is two bounds, text such as `loguniform(1, 9)`, `integers(1, 5)` or `choice(round, square)`, or in Python a frozen SciPy distribution. By default scaled to the data.")]
    constraints: Annotated[str | Sequence[str], Keyword((), "Inequalities that every run and every draw must meet.")]
    prior_from: Annotated[object, Keyword(None, "An earlier fit, whose posterior is the prior of this one. It is a folder or, in Python, a result. By default none.")]
    setup: Annotated[Mapping[str, Any] | None, Keyword(None, "The `field`, `cells` and `frames` of a declared set-up, in which replicates share their runs, and from which further movies are judged with none. By default taken from each movie.")]
    detected: Annotated[float, Keyword(1.0, "The share of the cells that the data hold. By default 1.")]
    wound: Annotated[bool | None, Keyword(None, "Whether the movie opens with a wound, whose debris is left out. By default as found.")]
    cell_types: Annotated[str | Sequence[str] | bool | None, Keyword(None, "The types of cell to tell apart. `false` or `none` treats all cells alike. By default as found.")]
    axis: Annotated[str | Sequence[float] | None, Keyword(None, "The direction of a cue, if you know it. It is a vector, or an axis such as `-x`. By default inferred.")]
    towards: Annotated[str | Sequence[float] | None, Keyword(None, "The place of a source, if you know it. It is in the units of the positions, after any `pixel_size`. By default inferred.")]
    cue_changes: Annotated[int | str | Sequence[int] | None, Keyword(None, "The one or two frames at which a cue is switched on, off or round, if you know them. By default inferred.")]
    holdout: Annotated[float, Keyword(0, "The share of the last frames that is kept from the fit, to see how well it predicts them. By default 0.")]
    rounds: Annotated[int, Keyword(2, "The rounds of `smc`. By default 2.")]
    fresh_runs: Annotated[int, Keyword(500, "The runs of a model in each round of `smc`, in the box of `aabc`, or around the estimates of a plate's movies. By default 500.")]
    predictive_runs: Annotated[int, Keyword(20, "The runs of each model from its posterior. As many again predict unseen frames. By default 20.")]
    map: Annotated[Literal["bank", "grid", "off"], Keyword("bank", "The source of the identifiability map. By default `bank`.")]
    map_grid: Annotated[Sequence[int], Keyword((30, 30, 11), "The points along the model's first three parameters, where `map` is `grid`. By default `[30, 30, 11]`.")]
    embedding: Annotated[Literal["tsne", "pca"], Keyword("tsne", "The embedding that gives the identifiability map its colours. By default `tsne`.")]
    bank: Annotated[str | PathLike[str] | None, Keyword(None, "A bank that keeps the simulations. Those that it holds are reused. By default `bank` in the output folder.")]
    threads: Annotated[int, Keyword(1, "The threads of each run, in BLAS, OpenMP and Numba, and in a program that it starts. More may round sums differently. By default 1.")]
    timeout: Annotated[float, Keyword(3600.0, "The seconds after which a run of your own Python model is stopped and tried again. A program has a `timeout` of its own. By default 3600.")]
    programs: Annotated[Mapping[str, Mapping[str, Any]], Keyword({}, "Your own simulators by name, each with the settings of a program. Without `models`, they join a fit's default candidates.")]
    scheduler: Annotated[Any, Keyword(None, "The address of a Dask scheduler to simulate on, or in Python a `Client`. `local` ignores the study's `cluster`.")]
    cluster: Annotated[Mapping[str, Any] | None, Keyword(None, "A batch system to simulate on, with the settings of a cluster.")]
    seed: Annotated[int, Keyword(0, "The seed of every random draw. By default 0.")]
    workers: Annotated[int | None, Keyword(None, "The number of processes that simulate, and of threads that analyse. By default all available cores.")]
    interval: Annotated[float | None, Keyword(None, "The time from one frame number to the next, in place of any that the file states.")]
    format: Annotated[str | None, Keyword(None, "The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.")]
    columns: Annotated[Mapping[str, str] | None, Keyword(None, "The table's own name for each role, or the column's number from 1. An empty name says that no column has the role.")]
    pixel_size: Annotated[float | Sequence[float] | None, Keyword(None, "One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration.")]
    movie: Annotated[str | None, Keyword(None, "The one movie to use, of a file that pools several.")]
    length_unit: Annotated[str | None, Keyword(None, "The unit of the positions, where the file states none, or of the pixel size.")]
    time_unit: Annotated[str | None, Keyword(None, "The unit of time, where the file states none.")]
    frames: Annotated[str | Sequence[int] | None, Keyword(None, "The first and the last frame to use, as the file numbers them. By default all.")]
    region: Annotated[str | Sequence[float] | None, Keyword(None, "The part of the field to use, as the least and greatest x, then y, and if you wish z. They are in the units of the positions, after any `pixel_size`. By default the whole field.")]
    min_track_length: Annotated[int | None, Keyword(None, "The fewest detections that a track must have, within those frames and that region. By default all tracks are used.")]
    control: Annotated[str | None, Keyword(None, "The condition that the others are compared with. By default one with a usual name, such as control, vehicle or DMSO; else the first.")]
    block: Annotated[str | None, Keyword(None, "The column, such as the day or the donor, within whose values wells are compared. With `none`, all wells are compared alike. By default one with a usual name, such as day, donor or repeat.")]
    compare: Annotated[str | Sequence[str], Keyword((), "The pairs of conditions to compare, where `A:B` is A against B. `all` is every pair. By default each condition against the control.")]
    model: Annotated[object, Keyword(None, "Another name for `models`.")]


class WoundKeywords(TypedDict, total=False):
    """The keywords of `wound`."""

    assume: Annotated[bool, Keyword(False, "Measure the largest hole even if it does not look like a wound. The rules for the field, the gap and the front still hold.")]
    interval: Annotated[float | None, Keyword(None, "The time from one frame number to the next, in place of any that the file states.")]
    format: Annotated[str | None, Keyword(None, "The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.")]
    columns: Annotated[Mapping[str, str] | None, Keyword(None, "The table's own name for each role, or the column's number from 1. An empty name says that no column has the role.")]
    pixel_size: Annotated[float | Sequence[float] | None, Keyword(None, "One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration.")]
    movie: Annotated[str | None, Keyword(None, "The one movie to use, of a file that pools several.")]
    length_unit: Annotated[str | None, Keyword(None, "The unit of the positions, where the file states none, or of the pixel size.")]
    time_unit: Annotated[str | None, Keyword(None, "The unit of time, where the file states none.")]


class PhasesKeywords(TypedDict, total=False):
    """The keywords of `phases`."""

    output: Annotated[str | PathLike[str] | None, Keyword(None, "The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    grid: Annotated[Mapping[str, Any], Keyword({}, "The values of each parameter to sweep: a list, `linspace(a, b, n)` or `geomspace(a, b, n)`. With a grid of your own, fix the other constants. By default the paper's, or 11 values across the prior of each constant that has no value.")]
    homology: Annotated[Literal[0, 1], Keyword(1, "Group, and find the nearest simulations, by loops (1) or by clusters (0). By default 1.")]
    periodic: Annotated[bool, Keyword(False, "Let the simulations' loops wrap round periodic walls. Placing ignores it, as a snapshot has no walls.")]
    pooled: Annotated[int | None, Keyword(None, "The late snapshots behind each grid point's diagram. The paper has 1. By default 4 for each replicate, up to 800 bars.")]
    groups: Annotated[int | None, Keyword(None, "The number of phases to cut the map into. By default as suggested.")]
    snapshot_groups: Annotated[int | None, Keyword(None, "The number of groups to sort your snapshots into. By default as suggested.")]
    contact: Annotated[float | None, Keyword(None, "The distance within which simulated cells count as neighbours. A loop is an H1 bar that dies beyond 1.413 times it. By default the model's, or 1.5 median spacings.")]
    order: Annotated[object, Keyword(None, "Your own order parameter: a function from an array of positions to a number. Name it as `my_order.py:sortedness`, or in Python pass it. By default only the mean number of neighbours.")]
    start: Annotated[object, Keyword(None, "A file of cells, from whose first frame every run starts. In Python it may also be a table or an array of positions. By default each run draws its own.")]
    at: Annotated[int | Sequence[int], Keyword((), "The frames of a movie to place and group. By default the last.")]
    robustness: Annotated[bool, Keyword(False, "Add the distances between phases under cropping, lost cells and time, from 10 runs of each.")]
    model: Annotated[object, Keyword(None, "The model to simulate. Name your own as `my_model.py:Chemotaxis`, or in Python pass it. By default a study's only program; else, for phases, `run-and-tumble`.")]
    constants: Annotated[Mapping[str, float], Keyword({}, "A fixed value for each of the model's other constants, or for a table's known parameters. By default as published.")]
    replicates: Annotated[int | None, Keyword(None, "The runs at each grid point or value. More make the borders of phases smoother. By default 1 for phases, for `wright-fisher` and for several parameters; else 4.")]
    bank: Annotated[str | PathLike[str] | None, Keyword(None, "A bank that keeps the simulations. Those that it holds are reused. By default `bank` in the output folder.")]
    threads: Annotated[int, Keyword(1, "The threads of each run, in BLAS, OpenMP and Numba, and in a program that it starts. More may round sums differently. By default 1.")]
    timeout: Annotated[float, Keyword(3600.0, "The seconds after which a run of your own Python model is stopped and tried again. A program has a `timeout` of its own. By default 3600.")]
    programs: Annotated[Mapping[str, Mapping[str, Any]], Keyword({}, "Your own simulators by name, each with the settings of a program. Without `models`, they join a fit's default candidates.")]
    scheduler: Annotated[Any, Keyword(None, "The address of a Dask scheduler to simulate on, or in Python a `Client`. `local` ignores the study's `cluster`.")]
    cluster: Annotated[Mapping[str, Any] | None, Keyword(None, "A batch system to simulate on, with the settings of a cluster.")]
    seed: Annotated[int, Keyword(0, "The seed of every random draw. By default 0.")]
    workers: Annotated[int | None, Keyword(None, "The number of processes that simulate, and of threads that analyse. By default all available cores.")]
    cells: Annotated[int | None, Keyword(None, "The number of cells at the start. By default 300; for `run-and-tumble` 200, or 100 with proliferation.")]
    frames: Annotated[int | None, Keyword(None, "The number of frames. By default 120; for `run-and-tumble` 81.")]
    interval: Annotated[float | None, Keyword(None, "The time from one simulated frame to the next. By default 1/6; for `run-and-tumble` 50.")]
    field: Annotated[Sequence[float] | None, Keyword(None, "The width, the height and, for 3D, the depth of the field. By default 29.0406 by 22.1262; for `run-and-tumble` 20 by 20.")]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"] | None, Keyword(None, "What the edges of the field do. By default `wrap`; for `run-and-tumble` `periodic`.")]
    cell_types: Annotated[str | Sequence[str] | Mapping[str, float] | None, Keyword(None, "The types of cell: names alone for equal shares, or each name with its share on any scale.")]
    format: Annotated[str | None, Keyword(None, "The name of the file's format, where its content does not show it. `table` turns off every tracker's conventions.")]
    columns: Annotated[Mapping[str, str] | None, Keyword(None, "The table's own name for each role, or the column's number from 1. An empty name says that no column has the role.")]
    pixel_size: Annotated[float | Sequence[float] | None, Keyword(None, "One number, or one for each axis, that positions are multiplied by. It is in `length_unit`, or else µm, and replaces the file's calibration.")]
    movie: Annotated[str | None, Keyword(None, "The one movie to use, of a file that pools several.")]
    length_unit: Annotated[str | None, Keyword(None, "The unit of the positions, where the file states none, or of the pixel size.")]
    time_unit: Annotated[str | None, Keyword(None, "The unit of time, where the file states none.")]


class NecrosisKeywords(TypedDict, total=False):
    """The keywords of `necrosis`."""

    output: Annotated[str | PathLike[str] | None, Keyword(None, "The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    necrotic: Annotated[int | str | Iterable[int] | None, Keyword(None, "The label or labels of necrosis. By default as in BraTS.")]
    enhancing: Annotated[int | str | Iterable[int] | None, Keyword(None, "The label or labels of the enhancing tumour. By default as in BraTS.")]
    spacing: Annotated[float | Sequence[float] | None, Keyword(None, "The size of a pixel: one number, or those of slice, row and column in that order. By default from the file, or 1.")]
    drop_smallest: Annotated[float, Keyword(0.1, "The share of the slices, those with the smallest cores, that is not grouped. By default 0.1.")]
    groups: Annotated[int | None, Keyword(None, "The number of groups to form, however small the cohort. By default as suggested.")]
    subgroups: Annotated[int | None, Keyword(None, "The number of parts to divide the middle one of four groups into. By default as suggested.")]
    resamples: Annotated[int, Keyword(100, "How often the patients are drawn anew, to test the groups. By default 100.")]
    indices_only: Annotated[bool, Keyword(False, "Write the tables, without the groups and the report.")]
    seed: Annotated[int, Keyword(0, "The seed of every random draw. By default 0.")]
    workers: Annotated[int | None, Keyword(None, "The number of processes that simulate, and of threads that analyse. By default all available cores.")]


class CalibrateKeywords(TypedDict, total=False):
    """The keywords of `calibrate`."""

    output: Annotated[str | PathLike[str] | None, Keyword(None, "The folder for the report, the result and any bank. The same study resumes there. By default `NAME-out`, for a study file `NAME.toml`.")]
    parameter: Annotated[str | Sequence[str], Keyword((), "The table's column, or the model's constant, to estimate. Several are estimated jointly. By default a model's only free constant.")]
    values: Annotated[str | Iterable[float], Keyword((), "The 2 to 200 values at which to simulate: a list, `linspace(a, b, n)` or `geomspace(a, b, n)`. By default as published, or 7 across the prior.")]
    ranges: Annotated[Mapping[str, object], Keyword({}, "With a model and several parameters, the range over which to simulate each: two numbers, or `loguniform(low, high)`. By default that of its prior.")]
    points: Annotated[int | None, Keyword(None, "With a model and several parameters, the number of points in the space-filling design. By default 20 for each parameter.")]
    batch: Annotated[int | None, Keyword(None, "With several parameters, the number of points to propose for the next runs. By default 8.")]
    rounds: Annotated[int | None, Keyword(None, "With a model and several parameters, the number of proposed batches to simulate before answering. By default none.")]
    features: Annotated[Sequence[str], Keyword((), "The columns that are features, whatever they are called. By default all that both sides have.")]
    summaries: Annotated[object, Keyword((), "Your own functions of the model's output, which give the features.")]
    preset: Annotated[Literal["wright-fisher", "tumour"] | None, Keyword(None, "Use the priors published for this simulator, in place of ones scaled to the data.")]
    skip_comparison: Annotated[bool, Keyword(False, "Leave out the test of every method on held-out groups, which takes 20 of them at most.")]
    length_unit: Annotated[str | None, Keyword(None, "The unit of an observed vessel network that states none.")]
    model: Annotated[object, Keyword(None, "The model to simulate. Name your own as `my_model.py:Chemotaxis`, or in Python pass it. By default a study's only program; else, for phases, `run-and-tumble`.")]
    constants: Annotated[Mapping[str, float], Keyword({}, "A fixed value for each of the model's other constants, or for a table's known parameters. By default as published.")]
    replicates: Annotated[int | None, Keyword(None, "The runs at each grid point or value. More make the borders of phases smoother. By default 1 for phases, for `wright-fisher` and for several parameters; else 4.")]
    bank: Annotated[str | PathLike[str] | None, Keyword(None, "A bank that keeps the simulations. Those that it holds are reused. By default `bank` in the output folder.")]
    threads: Annotated[int, Keyword(1, "The threads of each run, in BLAS, OpenMP and Numba, and in a program that it starts. More may round sums differently. By default 1.")]
    timeout: Annotated[float, Keyword(3600.0, "The seconds after which a run of your own Python model is stopped and tried again. A program has a `timeout` of its own. By default 3600.")]
    programs: Annotated[Mapping[str, Mapping[str, Any]], Keyword({}, "Your own simulators by name, each with the settings of a program. Without `models`, they join a fit's default candidates.")]
    scheduler: Annotated[Any, Keyword(None, "The address of a Dask scheduler to simulate on, or in Python a `Client`. `local` ignores the study's `cluster`.")]
    cluster: Annotated[Mapping[str, Any] | None, Keyword(None, "A batch system to simulate on, with the settings of a cluster.")]
    seed: Annotated[int, Keyword(0, "The seed of every random draw. By default 0.")]
    workers: Annotated[int | None, Keyword(None, "The number of processes that simulate, and of threads that analyse. By default all available cores.")]
    cells: Annotated[int | None, Keyword(None, "The number of cells at the start. By default 300; for `run-and-tumble` 200, or 100 with proliferation.")]
    frames: Annotated[int | None, Keyword(None, "The number of frames. By default 120; for `run-and-tumble` 81.")]
    interval: Annotated[float | None, Keyword(None, "The time from one simulated frame to the next. By default 1/6; for `run-and-tumble` 50.")]
    field: Annotated[Sequence[float] | None, Keyword(None, "The width, the height and, for 3D, the depth of the field. By default 29.0406 by 22.1262; for `run-and-tumble` 20 by 20.")]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"] | None, Keyword(None, "What the edges of the field do. By default `wrap`; for `run-and-tumble` `periodic`.")]
    cell_types: Annotated[str | Sequence[str] | Mapping[str, float] | None, Keyword(None, "The types of cell: names alone for equal shares, or each name with its share on any scale.")]


class SimulateKeywords(TypedDict, total=False):
    """The keywords of `simulate`."""

    cells: Annotated[int | None, Keyword(None, "The number of cells at the start. By default 300; for `run-and-tumble` 200, or 100 with proliferation.")]
    frames: Annotated[int | None, Keyword(None, "The number of frames. By default 120; for `run-and-tumble` 81.")]
    interval: Annotated[float | None, Keyword(None, "The time from one simulated frame to the next. By default 1/6; for `run-and-tumble` 50.")]
    field: Annotated[Sequence[float] | None, Keyword(None, "The width, the height and, for 3D, the depth of the field. By default 29.0406 by 22.1262; for `run-and-tumble` 20 by 20.")]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"] | None, Keyword(None, "What the edges of the field do. By default `wrap`; for `run-and-tumble` `periodic`.")]
    cell_types: Annotated[str | Sequence[str] | Mapping[str, float] | None, Keyword(None, "The types of cell: names alone for equal shares, or each name with its share on any scale.")]


class PlanKeywords(TypedDict, total=False):
    """The keywords of `plan_bank`."""

    parts: Annotated[int, Keyword(100, "The jobs to share the runs among, at most one for each run. SLURM and LSF allow about 1,000 unless the site says otherwise. By default 100.")]
    at_once: Annotated[int | None, Keyword(None, "The number of parts that may run at the same time.")]
    batch_seconds: Annotated[float, Keyword(60.0, "The work in each file of the bank, which a sudden kill would lose. By default 60.")]
    system: Annotated[Literal["slurm", "lsf", "pbs", "sge"], Keyword("slurm", "The batch system. `pbs` is PBS Professional or OpenPBS. By default `slurm`.")]
    walltime: Annotated[str | None, Keyword(None, "The time limit of each job, such as `4:00:00`, `1-12:00:00`, `90m`, `4h` or `2d`. It must hold a few runs. By default the queue's for an array; 30m for a cluster.")]
    memory: Annotated[str | None, Keyword(None, "The memory of each job, such as `500M` or `4G`. By default the queue's for an array; 2G a core for a cluster.")]
    queue: Annotated[str | None, Keyword(None, "The partition or queue. A name with a space or a quote is refused.")]
    account: Annotated[str | None, Keyword(None, "The account or project to charge. A name with a space or a quote is refused.")]
    directives: Annotated[Sequence[str], Keyword((), "Further lines of options for the batch system, such as `--qos=long`.")]
    prologue: Annotated[Sequence[str], Keyword((), "Shell commands that each job runs first, such as `module load gcc`.")]
    output: Annotated[str | PathLike[str] | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    models: Annotated[object | None, Keyword(None, "As for `fit`.")]
    mechanisms: Annotated[str | Sequence[str] | Mapping[str, bool | str] | None, Keyword(None, "As for `fit`.")]
    summaries: Annotated[object | None, Keyword(None, "As for `fit` or `calibrate`.")]
    imports: Annotated[Mapping[str, Mapping[str, Any]] | None, Keyword(None, "As for `fit`.")]
    runs: Annotated[int | None, Keyword(None, "As for `fit`.")]
    method: Annotated[Literal["learned", "ensemble", "smc", "abc", "aabc"] | None, Keyword(None, "As for `fit`.")]
    preset: Annotated[Literal["topaz"] | Literal["wright-fisher", "tumour"] | None, Keyword(None, "As for `fit` or `calibrate`.")]
    duration: Annotated[float | str | Sequence[float] | None, Keyword(None, "As for `fit`.")]
    first_image: Annotated[object | None, Keyword(None, "As for `fit`.")]
    start: Annotated[Literal["data", "random", "shared", "even", "scratch", "disc"] | object | None, Keyword(None, "As for `fit` or `phases`.")]
    start_width: Annotated[float | None, Keyword(None, "As for `fit`.")]
    start_cells: Annotated[int | None, Keyword(None, "As for `fit`.")]
    walls: Annotated[Literal["wrap", "periodic", "reflect", "slab"] | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    priors: Annotated[Mapping[str, Any] | None, Keyword(None, "As for `fit`.")]
    constraints: Annotated[str | Sequence[str] | None, Keyword(None, "As for `fit`.")]
    prior_from: Annotated[object | None, Keyword(None, "As for `fit`.")]
    setup: Annotated[Mapping[str, Any] | None, Keyword(None, "As for `fit`.")]
    detected: Annotated[float | None, Keyword(None, "As for `fit`.")]
    wound: Annotated[bool | None, Keyword(None, "As for `fit`.")]
    cell_types: Annotated[str | Sequence[str] | bool | Mapping[str, float] | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    axis: Annotated[str | Sequence[float] | None, Keyword(None, "As for `fit`.")]
    towards: Annotated[str | Sequence[float] | None, Keyword(None, "As for `fit`.")]
    cue_changes: Annotated[int | str | Sequence[int] | None, Keyword(None, "As for `fit`.")]
    holdout: Annotated[float | None, Keyword(None, "As for `fit`.")]
    rounds: Annotated[int | None, Keyword(None, "As for `fit` or `calibrate`.")]
    fresh_runs: Annotated[int | None, Keyword(None, "As for `fit`.")]
    predictive_runs: Annotated[int | None, Keyword(None, "As for `fit`.")]
    map: Annotated[Literal["bank", "grid", "off"] | None, Keyword(None, "As for `fit`.")]
    map_grid: Annotated[Sequence[int] | None, Keyword(None, "As for `fit`.")]
    embedding: Annotated[Literal["tsne", "pca"] | None, Keyword(None, "As for `fit`.")]
    bank: Annotated[str | PathLike[str] | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    threads: Annotated[int | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    timeout: Annotated[float | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    programs: Annotated[Mapping[str, Mapping[str, Any]] | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    scheduler: Annotated[Any | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    cluster: Annotated[Mapping[str, Any] | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    seed: Annotated[int | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    workers: Annotated[int | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    interval: Annotated[float | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    format: Annotated[str | None, Keyword(None, "As for `fit` or `phases`.")]
    columns: Annotated[Mapping[str, str] | None, Keyword(None, "As for `fit` or `phases`.")]
    pixel_size: Annotated[float | Sequence[float] | None, Keyword(None, "As for `fit` or `phases`.")]
    movie: Annotated[str | None, Keyword(None, "As for `fit` or `phases`.")]
    length_unit: Annotated[str | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    time_unit: Annotated[str | None, Keyword(None, "As for `fit` or `phases`.")]
    frames: Annotated[str | Sequence[int] | int | None, Keyword(None, "As for `fit`, `phases` or `calibrate`.")]
    region: Annotated[str | Sequence[float] | None, Keyword(None, "As for `fit`.")]
    min_track_length: Annotated[int | None, Keyword(None, "As for `fit`.")]
    control: Annotated[str | None, Keyword(None, "As for `fit`.")]
    block: Annotated[str | None, Keyword(None, "As for `fit`.")]
    compare: Annotated[str | Sequence[str] | None, Keyword(None, "As for `fit`.")]
    grid: Annotated[Mapping[str, Any] | None, Keyword(None, "As for `phases`.")]
    homology: Annotated[Literal[0, 1] | None, Keyword(None, "As for `phases`.")]
    periodic: Annotated[bool | None, Keyword(None, "As for `phases`.")]
    pooled: Annotated[int | None, Keyword(None, "As for `phases`.")]
    groups: Annotated[int | None, Keyword(None, "As for `phases`.")]
    snapshot_groups: Annotated[int | None, Keyword(None, "As for `phases`.")]
    contact: Annotated[float | None, Keyword(None, "As for `phases`.")]
    order: Annotated[object | None, Keyword(None, "As for `phases`.")]
    at: Annotated[int | Sequence[int] | None, Keyword(None, "As for `phases`.")]
    robustness: Annotated[bool | None, Keyword(None, "As for `phases`.")]
    model: Annotated[object | None, Keyword(None, "As for `phases` or `calibrate`.")]
    constants: Annotated[Mapping[str, float] | None, Keyword(None, "As for `phases` or `calibrate`.")]
    replicates: Annotated[int | None, Keyword(None, "As for `phases` or `calibrate`.")]
    cells: Annotated[int | None, Keyword(None, "As for `phases` or `calibrate`.")]
    field: Annotated[Sequence[float] | None, Keyword(None, "As for `phases` or `calibrate`.")]
    parameter: Annotated[str | Sequence[str] | None, Keyword(None, "As for `calibrate`.")]
    values: Annotated[str | Iterable[float] | None, Keyword(None, "As for `calibrate`.")]
    ranges: Annotated[Mapping[str, object] | None, Keyword(None, "As for `calibrate`.")]
    points: Annotated[int | None, Keyword(None, "As for `calibrate`.")]
    batch: Annotated[int | None, Keyword(None, "As for `calibrate`.")]
    features: Annotated[Sequence[str] | None, Keyword(None, "As for `calibrate`.")]
    skip_comparison: Annotated[bool | None, Keyword(None, "As for `calibrate`.")]
