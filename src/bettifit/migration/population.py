"""Why tracks begin and end: cells may cross the edge of the field, meet a wall, or divide."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, logsumexp, xlog1py, xlogy

from bettifit._utils.arrays import Bools, Ints
from bettifit.data.setup import nearest_distances
from bettifit.inference.checks import SURE
from bettifit.inference.evidence import QUANTILES, Effect, EffectPrior
from bettifit.migration.findings import CONTROL_LEVEL, Finding, Layer, Mechanism
from bettifit.migration.steps import StepTable
from bettifit.models.migration.cues import Outline

WALLS = Mechanism(
    name="walls",
    layer=Layer.CUES,
    story="turn back at walls",
    size="turned_back",
    meaning="share of the cells that reach the edge of the field and do not leave",
    unit="%",
    found="The edge of the field holds them in like {detail}: {size} of those that reach it stay.",
    bounded="the edge of the field holds in under {bound} of the cells that reach it",
    needs_one_field=True,
)
DIVISION = Mechanism(
    name="division",
    layer=Layer.ALONE,
    story="divide",
    size="growth",
    meaning="cells that are added over the movie, away from the edge, for each cell in a frame",
    unit="%",
    found="They divide, which adds {size} of their mean count over the movie.",
    bounded="division adds under {bound} of their mean count over the movie",
    needs_one_field=True,
)

BAND = 0.03  # of the field's width, and at least the margin of the edge
# Of the share that crosses a line inside the field, the shares that cross a wall and a window.
PAST_WALLS, PAST_WINDOW = np.linspace(0.01, 0.15, 8), np.linspace(0.3, 1.0, 8)
MIN_ENTRANCES = 5
SETTLING = 0.05  # of the frames at each end, in which a tracker is still finding or dropping cells
MAX_NEWCOMERS = 500  # whose neighbours are looked up
_GROWTH = EffectPrior(0.6, 0.08)


class Edge(NamedTuple):
    """What the edge of the field does."""

    has_walls: bool
    is_window: bool  # whether cells come in across it
    finding: Finding


def find_edge(table: StepTable) -> Edge:
    """Compare how often cells cross the edge with how often they cross a line further in."""
    band, tracks = max(table.margin, BAND * table.outline.width), table.tracks
    # The outline is drawn through the outermost cells, so those never cross it.
    outermost = [
        tracks.track[(tracks.positions[:, :2] @ way).argmax()] for way in Outline.normals()
    ]
    counted = ~np.isin(np.arange(len(table.first_rows)), outermost)
    visits, crossings = _visits(table, 0, band, counted)
    inner_visits, inner_crossings = _visits(table, 2 * band, 3 * band, counted)
    # Few cells leave the control itself in doubt, so the evidence is averaged over that.
    usual = betaincinv(inner_crossings + 0.5, inner_visits - inner_crossings + 0.5, QUANTILES)
    usual = usual[:, None]
    walls, window = (
        logsumexp(xlogy(crossings, usual * share) + xlog1py(visits - crossings, -usual * share))
        for share in (PAST_WALLS, PAST_WINDOW)
    )
    finding = Finding(
        mechanism=WALLS,
        probability=float(expit(walls - window)),
        shown=True,  # its evidence is already a comparison with a control
        draws=100 * betaincinv(visits - crossings + 0.5, crossings + 0.5, QUANTILES),
        detail="a round wall" if table.outline.is_round else "straight walls",
    )
    first = table.first_rows
    enters = (tracks.frame[first] > 0) & (table.depths[first] < band)
    return Edge(finding.probability >= SURE, bool(enters.sum() >= MIN_ENTRANCES), finding)


def _visits(table: StepTable, outer: float, inner: float, counted: Bools) -> tuple[int, int]:
    """Count the cells that enter a band of depths from inside, and those that go on through it.

    Only a cell's first visit counts. One that is lost within the band has gone through.
    """
    depths, cell, never = table.depths, table.tracks.track, len(table.depths)
    rows = np.arange(never)

    def first_where(holds: Bools) -> Ints:
        first = np.full(len(counted), never)
        np.minimum.at(first, cell[holds], rows[holds])
        return first

    entry = first_where((depths < inner) & (rows > first_where(depths >= inner)[cell]))
    after = rows >= entry[cell]
    back, through = first_where(after & (depths >= inner)), first_where(after & (depths < outer))
    is_lost = (back == never) & (table.tracks.frame[table.last_rows] < table.num_frames - 1)
    crosses = counted & (entry < never) & (is_lost | (through < back))
    return int((crosses | (counted & (back < never))).sum()), int(crosses.sum())


def find_division(table: StepTable) -> Finding:
    """Count the tracks that begin away from the edge, less those that end there.

    Cells that only come into focus also add to the count, but they do not begin beside a sister.
    """
    frame, settling = table.tracks.frame, max(round(SETTLING * table.num_frames), 1)
    inside = table.depths > max(table.margin, BAND * table.outline.width)
    first, last = table.first_rows, table.last_rows
    begun = first[inside[first] & (frame[first] > settling) & (frame[first] < frame[-1] - settling)]
    ended = last[
        inside[last] & (frame[last] >= settling) & (frame[last] < frame[-1] - settling - 1)
    ]
    # A broken track ends and begins at about the same time, so periods are the groups.
    periods = 10
    added = np.bincount(frame[begun] * periods // table.num_frames, minlength=periods)
    added -= np.bincount((frame[ended] + 1) * periods // table.num_frames, minlength=periods)
    cells = np.full(periods, len(frame) / table.num_frames / periods)
    growth = Effect.of_ratio(added.astype(float), cells, np.arange(periods))
    growth = Effect(growth.value, max(growth.error, 1 / cells.sum()), growth.dof)
    return Finding(
        mechanism=DIVISION,
        probability=growth.probability(_GROWTH),
        shown=_nearness(table, begun[:: 1 + len(begun) // MAX_NEWCOMERS]).p_value <= CONTROL_LEVEL,
        draws=100 * growth.draws(0),
    )


def _nearness(table: StepTable, rows: Ints) -> Effect:
    """Return how much nearer to a neighbour these detections are than others of their frames."""
    frames, nearness = table.tracks.frame[rows], []
    for frame in np.unique(frames):
        apart = nearest_distances(table.positions_in(frame))[:, None]
        own = apart[rows[frames == frame] - table.frame_starts[frame], 0]
        nearness += (((apart > own).mean(axis=0) - (apart < own).mean(axis=0)) / 2).tolist()
    return Effect.of_ratio(np.array(nearness), np.ones(len(nearness)), np.sort(frames))
