"""What the measures of one movie, or of several, come to in plain words."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.wording import Option, as_options_anywhere, counted, number
from bettifit.data.tracks import Tracks
from bettifit.measures import cells, wound
from bettifit.measures.base import FRAME, Measurement, Measurements, Quantity, Units, t_quantile
from bettifit.measures.groups import about_spread
from bettifit.measures.movie import MovieMeasures, is_slab
from bettifit.measures.quality import JITTER
from bettifit.measures.units import IF_IN_MICROMETRES
from bettifit.observation.seen import (
    CLEAR_BIAS_LEVEL,
    MIN_CLEAR_BIAS,
    bias_in_words,
    is_clear,
    is_large,
)
from bettifit.summaries.direction import Bias

MIN_PERSISTENCE_TIMES = 3  # within the fitted lags, for the MSD to have become a straight line
MAX_EXPONENT_GAP = 0.2  # from 1, in the later part of the MSD of cells that diffuse
MENTION_LEVEL = 0.05  # the p-value from which a bias is mentioned as one that may be chance

_NO_IDS = (
    "The detections have no track ids, so only their positions are measured. Track the cells to "
    "get their speed, persistence and direction."
)


def stated(quantity: Quantity, measurements: Measurements, units: Units) -> str:
    """Write a value with its unit and any interval, as in "3 µm/min (95% interval 2 to 4)"."""
    measurement = measurements[quantity]
    text = units.amount(measurement.value, quantity.unit)
    if math.isfinite(measurement.low) and math.isfinite(measurement.high):
        text += f" (95% interval {number(measurement.low)} to {number(measurement.high)})"
    elif measurement.high == math.inf:
        text += (
            f" ({number(measurement.low)} or more)" if measurement.low > 0 else " (very uncertain)"
        )
    return text


def about_movie(movie: MovieMeasures) -> Iterator[str]:
    """Yield the findings of one movie, and then its larger artefacts."""
    units = movie.units
    if movie.wound:
        yield from movie.wound.sentences(units)
    if not movie.measurements[cells.SPEED].is_known:
        yield _NO_IDS
    elif not movie.quality.nothing_moves:
        yield from about_motion(movie, movie.measurements, counted(movie.num_tracks, "track"))
        yield from about_diffusion(movie)
        if speeds := _speeds_by_type(movie):
            yield f"The speed of {', and of '.join(speeds)}."
        if movie.groups:
            yield from movie.groups.sentences(units)
        elif not speeds:
            yield from about_spread(movie.cells, units)
        yield from _about_bias(movie)
    together = movie.collective.sentences(units) if movie.collective else []
    has_still_group = bool(movie.groups and movie.groups.groups[0].is_still)
    artefacts = movie.quality.findings(units, movie.file_frame, count_still=not has_still_group)
    yield from [*artefacts, *together] if movie.quality.nothing_moves else [*together, *artefacts]


def speed_in_words(movie: MovieMeasures, measurements: Measurements) -> str:
    """Give a speed, and the steps of `movie` over which it was measured."""
    speed = stated(cells.SPEED, measurements, movie.units)
    step = movie.cells.scales.step_in_words(movie.units)
    return f"Your cells move at {speed}, over steps of {step}."


def about_motion(movie: MovieMeasures, measurements: Measurements, sample: str) -> Iterator[str]:
    """Yield the speed and the persistence of a `sample`, on the scales of `movie`."""
    units = movie.units
    if not measurements[cells.SPEED].is_known:
        yield _NO_IDS
        return
    yield f"{speed_in_words(movie, measurements)} That is the mean of {sample}."
    shown = (cells.STRAIGHTNESS, cells.MSD_EXPONENT, cells.PERSISTENCE_TIME)
    parts = [
        f"their {quantity.label} is {stated(quantity, measurements, units)}"
        for quantity in shown
        if measurements[quantity].is_known
    ]
    if parts:
        yield f"T{in_a_list(parts)[1:]}."


def about_diffusion(movie: MovieMeasures) -> Iterator[str]:
    """Yield the diffusion constant, if the MSD becomes a straight line within the fitted lags."""
    scales, measurements = movie.cells.scales, movie.measurements
    longest_lag, persistence = (
        scales.max_lag * scales.time_scale,
        measurements[cells.PERSISTENCE_TIME],
    )
    forgets = MIN_PERSISTENCE_TIMES * persistence.high <= longest_lag
    lags, msd = movie.cells.msd.x, _msd_less_drift(movie.cells)
    is_late = (lags >= longest_lag / MIN_PERSISTENCE_TIMES) & (lags <= longest_lag) & (msd > 0)
    if not forgets or is_late.sum() < 2:
        return
    exponent = np.polyfit(np.log(lags[is_late]), np.log(msd[is_late]), 1)[0]
    if abs(exponent - 1) <= MAX_EXPONENT_GAP:
        when = "Over longer times they"
        if persistence.high <= scales.time_scale:
            when = "They forget their direction within a step, and so"
        yield (
            f"{when} spread as a random walk does. Apart from any shared drift, their diffusion "
            f"constant is {stated(cells.DIFFUSION, measurements, movie.units)}."
        )


def _msd_less_drift(motion: cells.CellMeasures) -> Floats:
    table = motion.per_track
    indices = table[[index.name for index in (cells.FMI_X, cells.FMI_Y, cells.FMI_Z)]]
    velocity = indices.mul(table["path_length"], axis=0).sum().to_numpy() / table["duration"].sum()
    return np.asarray(motion.msd.values - velocity @ velocity * motion.msd.x**2)


def about_units(tracks: Tracks) -> list[str]:
    """Say how to give any unit that the data do not state."""
    missing: dict[str, dict[str, Option]] = {}
    if not tracks.length_unit:
        missing["unit of length"] = {"pixel_size": 0.65}
    if Units.of(tracks).time == FRAME:
        missing["time between frames"] = {"interval": 5, "time_unit": "min"}
    elif not tracks.time_unit:
        missing["unit of time"] = {"time_unit": "min"}
    if not missing:
        return []
    example = {name: value for options in missing.values() for name, value in options.items()}
    advice = (
        f"The data state no {' and no '.join(missing)}. For real units, give yours, as in "
        f"{as_options_anywhere(**example)}."
    )
    return [advice if tracks.length_unit else f"{advice} {IF_IN_MICROMETRES}"]


def about_doubtful_wounds(movies: Sequence[MovieMeasures]) -> Iterator[str]:
    """Yield a warning if the gaps that were assumed to be wounds do not look like any."""
    if doubts := [movie.wound.doubt for movie in movies if movie.wound and movie.wound.doubt]:
        yield (
            f"In {len(doubts)} of {len(movies)} movies the readouts may not be a wound's: one was "
            f"assumed, but in the first of those {doubts[0].value}."
        )


def about_wounds(means: Measurements, units: Units) -> Iterator[str]:
    """Yield the mean readouts of the wounds in some replicates."""
    known = [q for q in wound.QUANTITIES if means.get(q, Measurement()).is_known]
    if parts := [f"{quantity.label} is {stated(quantity, means, units)}" for quantity in known]:
        yield f"On average, {in_a_list(parts)}."


def in_a_list(parts: Sequence[str]) -> str:
    """Join some phrases as in "a, b and c"."""
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def _speeds_by_type(movie: MovieMeasures) -> list[str]:
    return [
        f"type {name} is {stated(cells.SPEED, measurements, movie.units)}"
        for name, measurements in movie.by_type.items()
        if measurements[cells.SPEED].is_known
    ]


def _about_bias(movie: MovieMeasures) -> Iterator[str]:
    if bias := movie.bias:
        if (
            is_clear(bias)
            or _is_worth_a_mention(bias, movie)
            or (movie.enters_wound and is_large(bias))
        ):
            yield bias_in_words(bias, movie.units.length, into_wound=movie.enters_wound)
        elif bias.p_value <= CLEAR_BIAS_LEVEL:
            yield f"Any preference for a direction is slight, with an index of {bias.index:.2f}."
        else:
            yield "They show no clear preference for a direction."
        depth = movie.measurements[cells.FMI_Z]
        is_shown = abs(depth.value) >= MIN_CLEAR_BIAS and _is_clear(depth, movie.num_tracks)
        if is_shown and is_slab(movie.cells.tracks):
            yield (
                f"That is as seen from above. Their {cells.FMI_Z.label} is "
                f"{stated(cells.FMI_Z, movie.measurements, movie.units)}, which in so thin a stack "
                "may be a drift of the focus."
            )
    for quantity in (cells.FMI_AXIS, cells.FMI_POINT):
        if movie.measurements[quantity].is_known:
            yield f"Their {quantity.label} is {stated(quantity, movie.measurements, movie.units)}."


def _is_worth_a_mention(bias: Bias, movie: MovieMeasures) -> bool:
    """Tell whether a bias that is unproven would matter, and so should not seem ruled out."""
    # The best of many parts of a movie looks larger than it is.
    whole = int(movie.read.frame[0]), int(movie.read.frame[-1])
    is_throughout = all(stretch.frames == whole for stretch in bias.stretches)
    return is_throughout and bias.p_value <= MENTION_LEVEL and bias.index >= MIN_CLEAR_BIAS


def about_direction(
    movies: Sequence[MovieMeasures], means: Measurements, replicates: int, of: str = ""
) -> Iterator[str]:
    """Yield where the cells of some movies go, if they prefer a direction.

    `means` are over `replicates` wells or movies, and `of` names their condition.
    """
    biased, ways = sum(movie.has_clear_bias for movie in movies), []
    for quantity, axis in zip((cells.FMI_X, cells.FMI_Y, cells.FMI_Z), "xyz", strict=True):
        mean = means[quantity]
        is_shared = 2 * biased > len(movies) or _is_clear(mean, replicates)
        if is_shared and abs(mean.value) >= MIN_CLEAR_BIAS:
            index = stated(quantity, means, movies[0].units)
            sign = "+" if mean.value > 0 else "−"
            ways.append(f"along {sign}{axis}, with a forward migration index of {index}")
    subject = f"The cells of {of}" if of else "The cells"
    share = f"{biased} of {counted(len(movies), 'movie')}"
    if ways:
        alone = f" That is clear within {share}." if biased else ""
        yield f"{subject} drift {', and '.join(ways)}.{alone}"
    elif biased:
        yield f"{subject} prefer a direction in {share}, though not the same one throughout."


def _is_clear(mean: Measurement, replicates: int) -> bool:
    """Tell whether a mean over replicates differs from 0 as clearly as a movie's bias must."""
    dof = replicates - 1
    error = (mean.high - mean.value) / t_quantile(dof)
    return bool(abs(mean.value) > error * t_quantile(dof, 1 - CLEAR_BIAS_LEVEL))


def about_artefacts(movies: Mapping[str, MovieMeasures]) -> Iterator[str]:
    """Yield how many of several movies have each artefact that changes their measures."""
    every, units = list(movies.values()), next(iter(movies.values())).units

    def share(chosen: Sequence[object]) -> str:
        return f"{len(chosen)} of {len(every)} movies"

    if shaken := [movie for movie in every if movie.quality.stage.shakes]:
        largest = max(movie.measurements[JITTER].value for movie in shaken)
        inflation = max(movie.quality.stage.speed_inflation for movie in shaken)
        yield (
            f"The stage shakes in {share(shaken)}, with a standard deviation of up to "
            f"{number(largest)} {units.length}. That made the cells seem up to {inflation:.0%} "
            "faster, and was taken out."
        )
    if jumped := [movie for movie in every if movie.quality.stage.jumps]:
        yield f"The stage jumped in {share(jumped)}, and that was taken out."
    drifts = [drift for movie in every if (drift := movie.quality.stage.drift)]
    if removed := [drift for drift in drifts if drift.landmarks]:
        yield f"Still objects show a drift of the stage in {share(removed)}, which was taken out."
    if kept := [drift for drift in drifts if not drift.landmarks]:
        yield (
            f"In {share(kept)} the cells' common motion is steady enough to be a drift of the "
            "stage. It was left in, since no still objects show whether it is."
        )
    if still := [movie for movie in every if movie.quality.nothing_moves]:
        yield f"In {share(still)} nothing moves beyond the error of localisation."
