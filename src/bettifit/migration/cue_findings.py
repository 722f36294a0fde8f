"""The size of each cue, as the share of the cells' path that follows it, and its words."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from bettifit._utils.arrays import Bools, Floats
from bettifit._utils.wording import number
from bettifit.inference.evidence import Effect
from bettifit.migration.cues import Cues
from bettifit.migration.findings import (
    CONTROL_LEVEL,
    WORTH_SIMULATING,
    Arrow,
    Finding,
    Layer,
    Mechanism,
    Ruler,
    Size,
)
from bettifit.migration.steps import StepTable
from bettifit.models.migration.cues import flow_terms
from bettifit.summaries.direction import axes_in_words

TAXIS = Mechanism(
    name="taxis",
    layer=Layer.CUES,
    story="drift one way",
    size="taxis",
    meaning="share of the cells' path that goes along the direction, when it is strongest",
    unit="%",
    found="They drift {detail} {size} of their path.",
    bounded="any steady drift is under {bound} of their path",
)
SOURCE = Mechanism(
    name="source",
    layer=Layer.CUES,
    story="head for a place",
    size="source",
    meaning="share of the cells' path that goes towards the place, within its reach",
    unit="%",
    found="They head for a place {detail}, {size} of their path goes towards it.",
    bounded="under {bound} of their path heads for any one place",
    needs_one_field=True,
)
FLOW = Mechanism(
    name="flow",
    layer=Layer.CUES,
    story="share a flow",
    size="flow",
    meaning="share of the cells' path that follows the flow",
    unit="%",
    found="They {detail}, and {size} of their path follows that flow.",
    bounded="under {bound} of their path follows any flow",
    needs_one_field=True,
)
DIRECTED = (TAXIS, SOURCE, FLOW)
SAME_WAY = 0.7  # the cosine above which two periods have one direction
MIN_PART = 0.5  # of the strongest period or kind of flow, for another to be named too
FLOW_GRID = 5  # arrows along each side of the field


def cue_findings(table: StepTable, cues: Cues, ruler: Ruler, axes: int) -> list[Finding]:
    """Return the findings on taxis, a source and a flow, which act along the first `axes` axes."""

    def finding(
        mechanism: Mechanism, share: Effect, detail: str, arrows: Sequence[Arrow], **further: Size
    ) -> Finding:
        return Finding(
            mechanism=mechanism,
            probability=cues.probability[mechanism.name],
            shown=cues.p_value[mechanism.name] <= CONTROL_LEVEL,
            draws=100 * share.draws(0).clip(max=1),
            detail=detail,
            scope=" along x and y" if mechanism is TAXIS and axes < len(table.field) else "",
            further=further,
            arrows=arrows,
        )

    drift, periods, arrows, parts = _about_taxis(table, cues, ruler, axes)
    pull, place, coordinates = _about_source(table, cues, ruler)
    flow = _share_along(table, cues.terms["flow"] @ cues.flow, table.frame_means(table.vectors))
    return [
        finding(TAXIS, drift, periods, arrows, **parts),
        finding(SOURCE, pull, place, (), **coordinates),
        finding(FLOW, flow, _flow_in_words(cues.flow), _flow_arrows(table, cues, ruler)),
    ]


def _share_along(
    table: StepTable, ways: Floats, less: Floats | float = 0.0, rows: Bools | slice = slice(None)
) -> Effect:
    """Return the progress along a field of direction over the length of the path."""
    ways = ways / (np.linalg.norm(ways, axis=-1, keepdims=True) + 1e-12)
    progress = ((table.vectors - less) * ways).sum(axis=1)
    return Effect.of_ratio(progress[rows], table.lengths[rows], table.cell[rows])


def _about_taxis(
    table: StepTable, cues: Cues, ruler: Ruler, axes: int
) -> tuple[Effect, str, list[Arrow], dict[str, Size]]:
    taxis, is_likely = cues.taxis, cues.probability["taxis"] > WORTH_SIMULATING
    whole = (0, table.num_frames - 1)
    spans = [span for span, on in zip(pairwise(taxis.edges), taxis.is_on, strict=True) if on]

    def rows_of(span: tuple[int, int]) -> Bools:
        return (table.frame >= span[0]) & (table.frame < span[1])

    def way_of(span: tuple[int, int]) -> Floats:
        way = table.vectors[rows_of(span)].sum(axis=0) * (np.arange(len(table.field)) < axes)
        return np.asarray(way / (np.linalg.norm(way) + 1e-12))

    def size_of(span: tuple[int, int]) -> float:
        return _share_along(table, way_of(span), rows=rows_of(span)).value

    spans = spans if is_likely else [whole]
    spans = [span for span in spans if size_of(span) >= MIN_PART * max(map(size_of, spans))]
    told: list[tuple[int, int]] = []  # periods in which only the strength changes are told as one
    for span in spans:
        goes_on = told and told[-1][1] == span[0] and way_of(told[-1]) @ way_of(span) > SAME_WAY
        told.append((told.pop()[0] if goes_on else span[0], span[1]))
    shares = {span: _share_along(table, way_of(span), rows=rows_of(span)) for span in told}
    strongest = max(told, key=lambda span: shares[span].value)
    rows, words, arrows = rows_of(strongest), [], []
    for first, last in told:
        when = f" from frame {ruler.frame(first)} to {ruler.frame(last)}"
        when = "" if (first, last) == whole else when
        size = f" (by {shares[first, last].value:.0%} of their path)" if len(told) > 1 else ""
        words.append(f"along {axes_in_words(way_of((first, last)))}{when}{size}")
        frames = (ruler.frame(first), ruler.frame(last)) if when else None
        arrows.append(Arrow(way_of((first, last))[:2], frames=frames))
    parts = {
        f"taxis_{name}": Size(
            f"share of the cells' path that goes along {name}, when taxis is strongest",
            "%",
            100 * _share_along(table, way, rows=rows).draws(),
        )
        for name, way in zip("xyz"[:axes], np.eye(len(table.field)), strict=False)
    }
    lead = ". At its strongest, that drift is" if len(told) > 1 else ", by"
    return shares[strongest], ", then ".join(words) + lead, arrows, parts


def _about_source(
    table: StepTable, cues: Cues, ruler: Ruler
) -> tuple[Effect, str, dict[str, Size]]:
    (*place, reach, _), draws = cues.source.best[0], cues.source.draws[:, :-1] * ruler.step
    length = ruler.units.length
    sizes = {
        f"source_{name}": Size(f"{name} of the place that cells head for", length, axis + corner)
        for name, axis, corner in zip("xyz", draws.T[:-1], ruler.corner, strict=False)
    }
    where = ", ".join(f"{key[-1]} = {number(np.median(size.draws))}" for key, size in sizes.items())
    meaning = "distance over which the pull of that place falls by a factor of e"
    near = np.linalg.norm(table.places[:, : len(place)] - place, axis=1) < reach
    within = "Across the field" if near.all() else f"Within {ruler.length(reach)}"
    return (
        _share_along(table, cues.terms["source"][..., 0], rows=near),
        f"at about {where} {length}. {within}",
        sizes | {"source_reach": Size(meaning, length, draws[:, -1])},
    )


def _flow_arrows(table: StepTable, cues: Cues, ruler: Ruler) -> list[Arrow]:
    """Return the fitted flow on a coarse grid over the field."""
    middles = (np.arange(FLOW_GRID) + 0.5) / FLOW_GRID
    places = np.array(list(product(middles, repeat=2))) * table.field[:2]
    ways = (flow_terms(places, table.field) @ cues.flow)[:, :2]
    ways /= np.linalg.norm(ways, axis=1).max() or 1
    return list(map(Arrow, ways, places * ruler.step + ruler.corner[:2]))


def _flow_in_words(strengths: Floats) -> str:
    spreading, circling, *stretching = strengths
    parts = {
        "spread out" if spreading > 0 else "draw together": abs(spreading),
        f"circle, from +x towards {'+' if circling > 0 else '−'}y": abs(circling),
        "converge across one line and part along it": np.hypot(*stretching),
    }
    ranked = sorted(parts, key=parts.__getitem__, reverse=True)
    return ", and ".join(k for k in ranked if parts[k] >= MIN_PART * parts[ranked[0]])
