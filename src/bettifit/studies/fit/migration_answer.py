"""What `migration` established about the cells, in plain words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from bettifit._utils.wording import as_options_anywhere, number
from bettifit.inference.checks import SURE
from bettifit.measures import cells
from bettifit.measures.base import Units
from bettifit.measures.movie import MovieMeasures
from bettifit.migration.alone import LONG_STEPS, PERSISTENCE
from bettifit.migration.findings import Finding, Layer
from bettifit.migration.population import WALLS
from bettifit.observation.seen import Seen
from bettifit.studies.fit.mechanism_selection import NEEDED, InclusionProbability
from bettifit.studies.fit.migration import MigrationResult, story_of
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.traits import Trait
from bettifit.studies.fit.verdict import stated as probability_in_words
from bettifit.studies.measure.answer import about_diffusion, speed_in_words, stated

# The mechanisms whose upper bounds the answer gives, where nothing in their layer is found.
BOUNDED_IN_ANSWER = {Layer.CUES: ("taxis",), Layer.EACH_OTHER: ("repulsion", "polar")}
_NONE_FOUND = {
    Layer.CUES: "No cue is established",
    Layer.EACH_OTHER: "No interaction is established among the tracked cells",
}
BY_INTEREST = (Layer.CUES, Layer.EACH_OTHER, Layer.ALONE)  # what is least expected comes first
_NOTHING_MOVES = "Your cells do not move."
BROWNIAN = 0.05  # the bound on persistence under which cells are said to have none
WORTH_MENTIONING = 2 / 3  # the probability of a mechanism that is not established
MAX_IN_HEADLINE = 4
MAX_AMBIGUOUS = 2  # findings of one layer
MAX_MISSED = 2  # traits that the answer names

Mechanisms = Mapping[str, InclusionProbability]


def findings_with(
    mechanisms: Mechanisms, verdict: str, layer: Layer | None = None
) -> list[Finding]:
    """Return the findings that have a verdict, in one layer or in all."""
    findings = (m.finding for m in mechanisms.values() if m.finding and m.verdict == verdict)
    return [finding for finding in findings if layer in (None, finding.mechanism.layer)]


def headline(mechanisms: Mechanisms, movies: Iterable[MovieFit]) -> str:
    """Say in one sentence what the cells do."""
    results = [fit.migration for fit in movies if fit.migration]
    if all(result.measures.quality.nothing_moves for result in results):
        return _NOTHING_MOVES
    found = [
        finding for layer in BY_INTEREST for finding in findings_with(mechanisms, NEEDED, layer)
    ]
    # Leaps may be errors of tracking, so they are no headline.
    if found := [finding for finding in found if finding.mechanism is not LONG_STEPS]:
        return f"Your cells {story_of(found[:MAX_IN_HEADLINE])}."
    return f"Your cells move at {_mean_speed(results)}, and no mechanism is established."


def about_motion(measures: MovieMeasures) -> str:
    """Give the speed of one movie's cells."""
    if measures.quality.nothing_moves:
        return _NOTHING_MOVES
    return speed_in_words(measures, measures.measurements)


def about_cells(measures: MovieMeasures, mechanisms: Mechanisms, seen: Seen) -> Iterator[str]:
    """Yield what one movie's cells do alone, what steers them, and how they act on each other."""
    units = measures.units
    if not measures.quality.nothing_moves:
        yield about_motion(measures)
        yield from _about_types(measures)
        persistence = mechanisms[PERSISTENCE.name].finding
        if persistence and not persistence.is_simulated and persistence.upper_bound < BROWNIAN:
            yield f"They move like Brownian particles: {persistence.as_bounded()}."
            yield from about_diffusion(measures)
        if measures.groups:
            yield from measures.groups.sentences(units)
        yield from about_mechanisms(mechanisms, seems_biased=seen.has_clear_bias)
    if (movies := measures.read.reading.overlaid) > 1:
        yield f"The tracks of {movies} sparse movies were pooled, so no interaction can be seen."
    yield from measures.quality.sentences_on_stillness_and_shake(units)


def about_speed(movies: Sequence[MigrationResult]) -> str:
    """Give the speed of the cells of several movies."""
    speeds = _speeds(movies)
    return (
        f"Your cells move at {_mean_speed(movies)}, which is the mean of {len(movies)} movies "
        f"(their range is {number(min(speeds))} to {number(max(speeds))})."
    )


def _speeds(movies: Sequence[MigrationResult]) -> list[float]:
    return [movie.measures.measurements[cells.SPEED].value for movie in movies]


def _mean_speed(movies: Sequence[MigrationResult]) -> str:
    return movies[0].fit.units.amount(float(np.mean(_speeds(movies))), cells.SPEED.unit)


def about_some_movies(movies: Sequence[MigrationResult], pooled: Mechanisms) -> Iterator[str]:
    """Yield the mechanisms that only some of the replicates need."""
    counts = {
        name: sum(movie.mechanisms[name].is_needed for movie in movies)
        for name, together in pooled.items()
        if not together.is_needed
    }
    if parts := [f"{name} ({count} of {len(movies)})" for name, count in counts.items() if count]:
        yield f"Some movies also need {', '.join(parts)}; see their own reports."


def about_mechanisms(mechanisms: Mechanisms, *, seems_biased: bool) -> Iterator[str]:
    """Yield each layer's findings, or else its upper bounds.

    A bias that is seen without a model is told elsewhere, and no bound is set against it.
    """
    with_findings = [layer for layer in BY_INTEREST if findings_with(mechanisms, NEEDED, layer)]
    for layer in dict.fromkeys([*with_findings, *Layer]):
        found = findings_with(mechanisms, NEEDED, layer)
        yield from (finding.as_found() for finding in found)
        if layer is Layer.ALONE and all(each.mechanism is LONG_STEPS for each in found):
            yield from map(_as_likely, _likely(mechanisms, layer)[:1])
        unfound = (mechanisms.get(name) for name in BOUNDED_IN_ANSWER.get(layer, ()))
        bounds = [each.finding.as_bounded() for each in unfound if each and each.finding]
        if found or not bounds or (layer is Layer.CUES and seems_biased):
            continue
        if ambiguous := _ambiguous(mechanisms, layer):
            yield from (finding.as_ambiguous() for finding in ambiguous)
        elif likely := _likely(mechanisms, layer):
            yield _as_likely(likely[0])
        else:
            yield f"{_NONE_FOUND[layer]}: {', and '.join(dict.fromkeys(bounds))}."


def _as_likely(finding: Finding) -> str:
    story, odds = finding.mechanism.story, probability_in_words(finding.probability)
    return f"They may {story}, but with probability {odds} that is not established."


def _ambiguous(mechanisms: Mechanisms, layer: Layer) -> list[Finding]:
    """Return the sure findings for which a mechanism that is not established could pass."""
    needed = {finding.mechanism for finding in findings_with(mechanisms, NEEDED)}
    findings = (m.finding for m in mechanisms.values() if m.finding and m.probability >= SURE)
    doubtful = (f for f in findings if f.shown and f.look_alike and f.look_alike not in needed)
    return [finding for finding in doubtful if finding.mechanism.layer is layer][:MAX_AMBIGUOUS]


def _likely(mechanisms: Mechanisms, layer: Layer) -> list[Finding]:
    """Return the findings that stand out from their controls but are not sure, in order."""
    findings = (
        m.finding for m in mechanisms.values() if m.finding and m.shown and m.verdict != NEEDED
    )
    likely = (
        f for f in findings if f.mechanism.layer is layer and f.probability > WORTH_MENTIONING
    )
    likely = (f for f in likely if f.mechanism is not WALLS)  # as picking cells by hand also makes
    return sorted(likely, key=lambda finding: -finding.probability)


def _about_types(measures: MovieMeasures) -> Iterator[str]:
    for name, values in measures.by_type.items():
        shown = [q for q in (cells.SPEED, cells.PERSISTENCE_TIME) if values[q].is_known]
        if parts := [f"a {q.label} of {stated(q, values, measures.units)}" for q in shown]:
            yield f"The type {name} has {' and '.join(parts)}."


def about_likeness(result: MigrationResult) -> str:
    """Say how many of the measured traits the model's runs match, and by how much they miss."""
    likeness = result.likeness[result.name]
    total, missed = len(likeness.traits), likeness.missed
    if not total:
        return "The tracks are too few to compare its runs with."
    if not missed and result.model.fits is False:
        return f"It misses only finer details, since its runs match all {total} measured traits."
    if not missed:
        return f"Its runs match all {total} traits that were measured."
    parts = [missed_by(trait, result.fit.units) for trait in missed[:MAX_MISSED]]
    return (
        f"Its runs match {total - len(missed)} of {total} measured traits. They miss the "
        f"{' and the '.join(parts)}{', among others' if len(missed) > MAX_MISSED else ''}."
    )


def missed_by(trait: Trait, units: Units) -> str:
    """Name a trait with its simulated and its real value."""
    real = units.amount(trait.data.value, trait.quantity.unit)
    simulated = "undefined" if np.isnan(trait.simulated) else number(trait.simulated)
    return f"{trait.quantity.label} ({simulated}, where yours is {real})"


def next_thing_to_try(mechanisms: Mechanisms) -> str:
    """Say what would most improve the answer."""
    if _likely(mechanisms, Layer.CUES) and not findings_with(mechanisms, NEEDED, Layer.CUES):
        advice = (
            "state the cue that you expect with the setting axis or towards, or add more movies"
        )
    elif findings_with(mechanisms, NEEDED, Layer.EACH_OTHER) or _ambiguous(
        mechanisms, Layer.EACH_OTHER
    ):
        advice = f"fit the interactions as forces, with {as_options_anywhere(mechanisms='ask')}"
    elif LONG_STEPS in (finding.mechanism for finding in findings_with(mechanisms, NEEDED)):
        advice = "check the leaps in your tracker; the report of measure lists the longest"
    else:
        advice = "compare conditions with a sample sheet, to learn what changes these sizes"
    return f"Next, {advice}."
