"""The constants of the sparse search. They were tuned on `cifar10-small` and MobileNetV3.

A *move* sets an *atom*, a value or a block of values, to another level. Its *gain* is the fall of the margin.
The *multiplier* is the least gain for a unit of cost at which a move is made.
A pair named `..._by_goal` is for a search without a target, and with one.
"""

from dataclasses import dataclass

from greedyfool.attacks.common.parameters import PlateauParameters


@dataclass(frozen=True)
class SelectorParameters:
    probe_premium: float = 1.2  # probes seek moves this far above the multiplier: a marginal one is soon undone
    reprobe_weight: float = 0.65  # an atom that was probed before surprises less than its deviation says
    caution: float = 1.0  # deviations taken off a gain before the move is made
    hurried_caution: float = 0.4  # the same, when behind the schedule
    first_multiplier: float = 0.9  # of the typical gain for cost
    multiplier_range: tuple[float, float] = (0.5, 6)  # in one round; undoing moves is safer than adding poor ones
    multiplier_step: float = 0.4  # one round's multiplier is noisy, so it is followed only in part
    decay: float = 0.1  # of what is known, when the whole change is replaced
    local_decay: float = 0.07  # more of it near a long move, where the same units respond
    local_radius: float = 3  # pixels, about a first layer's field
    partial_move: bool = True  # make a round's last move only as far as needed: an easy image needs less than one


@dataclass(frozen=True)
class PosteriorParameters:
    levels: int = 9  # considered for each atom; a round's time grows with their square
    crowding: float = 1.5  # they lie closest together near the benign level, where cost is low
    length_scale: float = 120  # levels over which a network's slope stays alike


@dataclass(frozen=True)
class PoolParameters:
    first_size: int = 64  # atoms, chosen by cost alone
    first_refresh: int = 15  # probes; that choice was blind, so it is soon replaced
    refresh_growth: int = 6  # probes more each time, as the forecast settles
    refresh_rounds: tuple[float, float] = (2.5, 5)  # in the end, for small and large images: it reads every atom
    large_image: int = 10_000  # values
    idle_rounds: int = 5  # atoms that are probed but unused are kept for twice this many rounds of probes
    shortlist: tuple[int, int] = (6, 2)  # values and blocks forecast in full, for each that is taken
    rejection: float = 0.999  # share of its deviation that a probed atom loses, so that it is not taken again at once
    max_block: int = 32  # pixels a side
    cost_cap: float = 1.0  # of the best success: no dearer move can be part of a better one


@dataclass(frozen=True)
class SaliencyParameters:
    gain_share: float = 0.3  # weight of a probe's own gain, beside the steadier response of all the scores
    optimism: float = 0.3  # what has not been probed counts as this much stronger, so that it is explored
    channels: tuple[float, ...] = (1.3, 1.6, 1.0)  # networks respond most to green
    block_exponent: float = 1.2  # a block's slope grows little faster than its side: its values partly cancel
    memory: int = 2000  # probes
    grid: int = 32  # cells of the map, along the longer side
    radii: tuple[float, ...] = (3.0, 1.0)  # cells; the narrow mean shrinks to the wide one where probes are few
    prior_weight: float = 3  # probes, behind the guess for each size and channel
    map_prior_weight: float = 2  # probes, behind each wider mean
    parity: bool = True  # learn a factor for odd and even rows and columns, which strided layers treat unequally


@dataclass(frozen=True)
class ForecastParameters:
    features: tuple[str, ...] = ("neighbours", "contrast", "channel", "region", "curvature")  # fewer, to ablate
    # The coefficients before any probe, in the order of forecast.FEATURES: what they usually come to.
    prior: tuple[float, ...] = (0.1, 0.1, 0.05, 0, 0.2, 0, 0, 0, 0, 0, 0.1, 0, 0.7, 0.1)
    prior_weight: float = 7.0  # probes
    map_prior_weights: tuple[float, float] = (4, 5)  # probes, behind the whole image's mean and each wider one
    memory: int = 1000  # probes; slopes go stale sooner than their sizes do
    outlier: float = 4  # deviations; gains have heavy tails
    contrast: float = 40  # levels at which an edge counts as strong
    saturation: float = 128  # levels past which curvature adds little


@dataclass(frozen=True)
class ScheduleParameters:
    acceptance: float = 0.07  # share of the probes that become moves, when there is no hurry
    patience_by_goal: tuple[float, float] = (180, 1350)  # queries in which a cheap first success is wanted
    patience_exponent: float = 0.15  # times the image's values to this power
    deadline: float = 0.5  # share of the budget by which any success is wanted; the rest shrinks it
    max_patience: float = 5  # the deadline under a large budget, as a multiple of the patience
    overshoot: tuple[float, float] = (1.05, 1.5)  # of the margin, before and at the deadline, or it is never crossed
    acceptance_gain: float = 1.5  # of the controller, on the error in acceptance
    speed_gain: float = 0.4  # and on the log of the error in speed
    max_rise: float = 0.3  # of the log multiplier in one round
    floor: tuple[float, float] = (0.4, 0.1)  # of the typical gain for cost, and when hurried; poorer moves only cost
    behind: float = 0.7  # of the required speed; some rounds below it call for larger blocks


@dataclass(frozen=True)
class DescentParameters:
    queries: int = 490  # with the engine's checks, under 500
    patience: float = 10  # times as many, after which a search with no success gives up
    step_size: float = 100  # levels, at the start of a run: long steps leave poor local optima
    last_step_size: tuple[float, float] = (6, 8)  # at the end of a trial, and of a restart
    final_step_size: tuple[float, float] = (30, 1)  # of the last run, which polishes the best
    momentum: float = 0.6  # without it, steps can swing across a kink for ever
    overshoot: float = 1.1  # of the margin: a linear step falls short
    trial_steps: int = 25  # mostly enough for a success
    rivals: int = 2  # further classes that get a trial: the nearest is not always the cheapest
    restart_share: float = 0.84  # of the queries: a run soon settles, so many short ones beat a long one
    restart_steps: float = 6  # times the root of the number of moves
    restart_keeps: float = 0.5  # share of the best moves
    restart_cost: float = 1.0  # of the best, in random cheap moves: a gradient does not show what a long move gains


@dataclass(frozen=True)
class SparseParameters:
    round_size: int = 16  # edits; more would be chosen on staler beliefs
    moves_per_round: int = 64  # with more moves than this a round grows, to save time
    max_round_growth: int = 8  # larger batches are no faster
    overshoot: float = 0.005  # of the first margin: aiming past the boundary makes most rounds a success
    window: float = 200  # queries over which the saving is judged
    window_exponent: float = 0.24  # times the number of moves to this power
    min_saving_by_goal: tuple[float, float] = (1.75e-5, 3.4e-6)  # share of the cost that a query has to save
    saving_exponent: float = 0.25  # times the image's values to this power: a large image's query costs more
    selector: SelectorParameters = SelectorParameters()
    posterior: PosteriorParameters = PosteriorParameters()
    pool: PoolParameters = PoolParameters()
    saliency: SaliencyParameters = SaliencyParameters()
    forecast: ForecastParameters = ForecastParameters()
    schedule: ScheduleParameters = ScheduleParameters()
    descent: DescentParameters = DescentParameters()
    plateau: PlateauParameters = PlateauParameters()


DEFAULTS = SparseParameters()
