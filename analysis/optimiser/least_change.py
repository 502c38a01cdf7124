"""Picks the settings to put forward: the best expected, less every change that does not earn its place."""

import numpy as np

from factorbench.analysis.design.space import Floats, Points
from factorbench.analysis.optimiser.estimates import Estimates

AS_GOOD = 0.01
"""The share of the total gain that may be given up for smaller levels."""
_EVIDENCE = 2.6
"""The standard deviations of benefit that a change must show, where no two other factors are known to matter."""
_MOST_TO_STAKE = (0.45, 0.15)
"""Of the gain, with next to no evidence and with nearly enough. A change that seems to carry more is kept."""


def incumbent(estimates: Estimates) -> Points:
    """The baseline when nothing is thought to beat it."""
    space, best = estimates.space, estimates.best
    if space.required and not (estimates.points == space.baseline).all(axis=1).any():
        # Chosen treatments that leave out the baseline: only the confirmation can compare them with it.
        return best
    point = trimmed(estimates, best)
    return _stepped_back(estimates, point)


def trimmed(estimates: Estimates, point: Points) -> Points:
    """Puts factors back to their baseline, weakest first, until each one left is shown to help."""
    point, baseline, matters = point.copy(), estimates.space.baseline, estimates.model.matters
    # Where many factors matter, one more is likelier to.
    needed = _EVIDENCE / np.sqrt(np.maximum(matters.sum() - matters, 1))
    while (point != baseline).any():
        loss, doubt = _losses(estimates, point)
        shares, proof = _shares(estimates, point, loss)[:-1], (loss / doubt)[:-1] / needed
        unproven = (proof < 1) & ((shares < np.interp(proof, (0, 1), _MOST_TO_STAKE)) | (proof <= 0))
        if not unproven.any():
            break
        weakest = np.where(unproven, loss[:-1], np.inf).argmin()
        point[weakest] = baseline[weakest]
    return point


def clarity(estimates: Estimates, point: Points) -> float:
    """A cautious estimate of the gain, in noise deviations."""
    model, rivals = estimates.model, np.array([point, estimates.space.baseline])
    (here, baseline), covariance = model.mean(rivals), model.covariance(rivals)
    doubt = np.sqrt(max(covariance.trace() - 2 * covariance[0, 1], 0))
    return float((baseline - here - 0.2 * doubt) / np.sqrt(model.noise))


def doubtful(estimates: Estimates) -> Points:
    """The factors whose change, in the best settings expected, is not yet shown to help."""
    loss, doubt = _losses(estimates, estimates.best)
    return np.flatnonzero((loss / doubt)[:-1] < _EVIDENCE)


def _losses(estimates: Estimates, point: Points) -> tuple[Floats, Floats]:
    """The expected cost of putting back each factor, and last all of them, with its standard deviation.

    The cost is infinite where there is nothing to put back, or where that is not allowed or would likely fail.
    """
    baseline = estimates.space.baseline
    options = np.vstack([point, np.where(np.eye(len(point), dtype=bool), baseline, point), baseline])
    costs, covariance = estimates.priced_if_it_works(options), estimates.model.covariance(options)
    if estimates.space.required:
        # The baseline is always there to fall back on, even where it may not be searched.
        costs[(options == baseline).all(axis=1)] = estimates.baseline_cost
    doubt = np.sqrt(np.maximum(np.diag(covariance)[1:] + covariance[0, 0] - 2 * covariance[0, 1:], 1e-12))
    barred = (options[1:] == point).all(axis=1) | np.isinf(costs[1:])
    barred[:-1] |= estimates.risk(options[1:-1]) > 0.5
    return np.where(barred, np.inf, np.where(barred, 0, costs[1:]) - costs[0]), doubt


def _shares(estimates: Estimates, point: Points, loss: Floats) -> Floats:
    """Each loss as a share of the last, in the response's units: near zero, logarithms make much of nothing."""
    here, warp = estimates.priced_if_it_works(point[None]), estimates.model.warp
    with np.errstate(all="ignore"):
        plain = warp.undo(here + loss) - warp.undo(here)
        return np.where(np.isinf(loss), np.inf, plain / max(plain[-1], 1e-300))


def _stepped_back(estimates: Estimates, point: Points) -> Points:
    """Moves each factor towards its baseline while the loss stays within `AS_GOOD`."""
    space = estimates.space
    best, baseline = estimates.expected(np.array([point, space.baseline]))
    moved = [place for place in space.movable if point[place] != space.baseline[place]]
    for done, place in enumerate(moved, 1):
        way = -1 if point[place] > space.baseline[place] else 1
        path = space.line(point, place)[point[place] : space.baseline[place] : way]
        path = path[estimates.proven.allows(path) | (path == point).all(axis=1)]
        fine = estimates.expected(path) <= best + AS_GOOD * (baseline - best) * done / len(moved)
        fine &= space.allows(path) & (estimates.breach_price(path) <= estimates.breach_price(point[None]) + 1e-9)
        fine &= estimates.risk(path) <= estimates.risk(point[None]) + AS_GOOD
        point = path[max(int(np.cumprod(fine).sum()) - 1, 0)]
    return point
