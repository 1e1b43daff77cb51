"""The methods that divide a space into a given number of groups, and the choice among them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from proxmap.clustering import centres
from proxmap.clustering.census import Census
from proxmap.clustering.centres import MIXTURE_AXES, Mixture
from proxmap.clustering.density import density_cuts, longest_cuts
from proxmap.clustering.hierarchy import LINKAGES, cut_merges, merge
from proxmap.clustering.quality import agreement, mean_distances, silhouettes
from proxmap.clustering.space import NEIGHBOURS, Space, least_group, renumbered
from proxmap.clustering.spanning import Links
from proxmap.clustering.structure import LEVEL, structure_test, widest_step
from proxmap.clustering.valleys import VALLEY, Landscape, depth
from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.factors import group_means
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks

# Ward's groups of so many objects are one start of the other methods.
_WARD_OBJECTS = 1000
# Random starts are as many as these budgets of objects × starts allow, within the two bounds.
_KMEANS_WORK, _KMEDOIDS_WORK, _LEAST_STARTS, _MOST_STARTS = 20_000, 2000, 2, 200
# A search for the number of groups uses this share of those starts.
_QUICK = 1 / 40
# It gives a mixture of few groups all its starts on up to so many coordinates.
_QUICK_CELLS = 30_000
# It tries every number up to the first, then up to the second those at the few widest steps in
# Ward's heights and in the costs of density cuts. It needs the last number of objects for a group.
_EVERY_NUMBER, _MOST_GROUPS, _WIDEST_STEPS, _MEMBERS = 8, 60, 4, 4
# Density cuts minimise the normalised cut directly, so a mixture's counts by this factor.
_MIXTURE_HANDICAP = 0.5
# Groups that keep all but this share of their links are parted, even if one of them is sparse.
_ISOLATED = 0.002
# On a thin curve only so many neighbours are surely its own; more reach across to the next.
_ALONG_CURVE = 3
# A search finds shallower valleys than this in one cloud now and then. Between convex groups that
# touch, which a silhouette can judge, they refine a division only if that raises the silhouette.
_SURE = 3.0
# Beyond so many axes many valleys go unseen, and a group with this share of all may hide some.
_FEW_AXES, _LOPSIDED = 3, 0.6
# Cuts at the longest arcs leave each group this share of the mean size, to pass over noise.
_FAIR_SHARE = 0.25
# Two divisions are much the same from this adjusted Rand index.
_AGREEMENT = 0.8
_TREE_CUTS = "density", "longest"
# Silhouettes are compared on so many objects.
_SILHOUETTE_OBJECTS = 1000


@dataclass(frozen=True)
class Division:
    """The groups of a space, the method that made them, and what places further objects."""

    method: str
    membership: Integers
    #: Components on the leading coordinates; k-means has round ones of one size.
    model: Mixture | None = None
    medoids: Integers | None = None

    @property
    def count(self) -> int:
        """The number of groups."""
        return int(self.membership.max()) + 1


@dataclass(frozen=True, eq=False)
class Divider:
    """Divides one space by any method, and keeps what the methods share."""

    space: Space
    seed: int
    #: Groups to start from in place of Ward's and the density cut, such as those of a larger space.
    known: Integers | None = None
    #: The fair sample, if the space is a sample that may have filled some valleys.
    census: Census | None = None
    _merges: dict[str, Links] = field(default_factory=dict)
    _divisions: dict[tuple[str, int, float], Division] = field(default_factory=dict)
    _cuts: list[Integers] = field(default_factory=list)

    @cached_property
    def landscape(self) -> Landscape:
        """The valleys of the space."""
        return Landscape(self.space)

    def divide(self, method: str, groups: int, effort: float = 1) -> Division:
        """Make so many groups. `effort` scales the number of starts."""
        if groups == 1:
            return Division(method, np.zeros(len(self.space), dtype=np.int64))
        if (key := (method, groups, effort)) not in self._divisions:
            self._divisions[key] = replace(METHODS[method](self, groups, effort), method=method)
        return self._divisions[key]

    def merges(self, linkage: str) -> Links:
        """Return the merges of a hierarchy."""
        if linkage not in self._merges:
            self._merges[linkage] = merge(self.space.square, linkage)
        return self._merges[linkage]

    def best(self, method: str, groups: int | None) -> tuple[Division, str]:
        """Divide by a method or by "auto", and say how the open choices were made."""
        if groups is None and self.space.distinct < _MEMBERS:
            # Too few to search among, unless they are copies of two or three objects.
            groups = self.space.distinct if len(self.space) >= 2 * self.space.distinct else 1
        if method != "auto" and groups is not None:
            return self.divide(method, groups), ""
        if groups == 1:
            return self.divide("density", 1), ""
        if groups is None:
            found, reason = self._choose(self._search(method), is_open=True)
            if method == "auto":
                step = widest_step(self.space)
                if step.is_real and step.membership.max() >= found.count:
                    return Division("single", step.membership), _REASONS["step"]
                census = self.census if reason == _REASONS["icl"] else None
                if census and (parts := census.parts(LEVEL)) > 1:
                    return self.best(method, parts)[0], _REASONS["census"]
            elif found.count > 1:
                return self.divide(method, found.count), reason
            if found.method == "kmeans":
                fitted = self.divide("robust", found.count, _QUICK)
                is_sound = fitted.count == found.count and self._agree(fitted, found)
                return (fitted if is_sound else found), reason
            return found, reason
        return self._choose([self._rivals(groups, 1, with_mixture=True)], is_open=False)

    def _rivals(self, groups: int, effort: float, with_mixture: bool) -> list[Division]:
        """Return the candidates of "auto" that have so many groups."""
        methods = "robust" if with_mixture else "kmeans", "density", "longest"
        found = [self.divide(method, groups, effort) for method in methods]
        return [each for each in found if each.count == groups]

    def _search(self, method: str) -> list[list[Division]]:
        """Return the candidates for each number of groups."""
        most = min(max(2, len(self.space) // _MEMBERS), self.space.distinct, _MOST_GROUPS)
        numbers = set(range(2, min(most, _EVERY_NUMBER) + 1))
        if most > _EVERY_NUMBER and method != "density":
            numbers |= _before_falls(self._ward.lengths[::-1][:most] + TIE)
        if most > _EVERY_NUMBER and method in ("auto", "density"):
            cuts = [k * self._cost(self._density(k, 1)) for k in range(1, most + 1)]
            numbers |= _before_falls(1 / (np.maximum(np.diff(cuts), 0) + _ISOLATED))
        if method != "auto":
            return [[self.divide(method, k, _QUICK)] for k in sorted(numbers)]
        self._density(max(numbers), 1)  # each cut builds on the last, so threads cannot share them
        falling = sorted(numbers, reverse=True)
        return run_tasks(lambda k: self._rivals(k, _QUICK, k <= _EVERY_NUMBER), falling)[::-1]

    def _choose(self, rivals: list[list[Division]], is_open: bool) -> tuple[Division, str]:
        """Take the finest division whose groups are all parted, and failing that the mixture."""
        best, every = None, [each for some in rivals for each in some]
        highest = -np.inf
        for found, is_sure in filter(None, map(self._parted, rivals)):
            if (silhouette := self._silhouette(found)) > highest or is_sure:
                best, highest = found, max(highest, silhouette)
        if best is not None:
            if (finer := self._beyond_bulk(best, every)) is not best:
                return finer, _REASONS["lopsided"]
            return best, _REASONS["finest" if is_open else "parted"]
        if self._is_isolated(least := min(every, key=self._cost)):
            return least, _REASONS["isolated"]
        if curves := list(filter(None, (self._curves(r[0]) for r in rivals if len(r) > 1))):
            return max(curves, key=lambda each: (each[1], each[0].count))[0], _REASONS["curves"]
        if mixtures := [each for each in every if each.method in ("robust", "mixture")]:
            return max(mixtures, key=self._icl), _REASONS["icl" if is_open else "overlap"]
        return max(every, key=self._silhouette), _REASONS["silhouette"] if is_open else ""

    def _beyond_bulk(self, best: Division, every: list[Division]) -> Division:
        """Return a finer division around centres, if one large group of `best` hides several."""
        bulk = np.flatnonzero(best.membership == np.bincount(best.membership).argmax())
        finer = [each for each in every if each.count > best.count and each.model]
        is_lopsided = len(bulk) > _LOPSIDED * len(self.space)
        if not (finer and is_lopsided and self.space.coordinates.shape[1] > _FEW_AXES):
            return best
        roundest = max(finer, key=self._silhouette)
        # A few far objects give any bulk a fine silhouette, so the bulk is also tested on its own.
        is_better = self._silhouette(roundest) > self._silhouette(best)
        if is_better or structure_test(self.space.take(bulk), self.seed) <= LEVEL:
            return roundest
        return best

    def _parted(self, rivals: list[Division]) -> tuple[Division, bool] | None:
        """Return the division of least cost with valleys throughout, and whether those suffice."""
        costs = [self._cost(each) for each in rivals]
        found = []
        for each, cost in zip(rivals, costs, strict=True):
            if each.method in _TREE_CUTS or cost == min(costs):
                is_convex = self._is_convex(each, rivals)
                valley = self.landscape.shallowest(each.membership, is_convex)
                is_sure = valley > _SURE or not is_convex or self._is_isolated(each)
                found += [(each, is_sure, cost)] * (valley > VALLEY)
        tied = [each[:2] for each in found if each[2] == min(cost for *_, cost in found)]
        return max(tied, key=lambda each: self._silhouette(each[0]), default=None)

    def _curves(self, rival: Division) -> tuple[Division, float] | None:
        """Return thin curves that `rival` cuts across, if there are any, and their shallowest pass.

        A ball on a curve gains objects only with its radius, so even an empty gap between curves
        makes a shallow valley, and smoothing bridges it. It shows in the plain dendrite instead,
        as a border that the very nearest neighbours do not cross.
        """
        found, space = self.divide("curves", rival.count), self.space
        if found.count < rival.count or not self._is_isolated(found, _ALONG_CURVE):
            return None
        # On one line a chance gap parts no neighbours, but then no other cut parts many.
        theirs, ours = (
            space.leaving_links(each.membership, _ALONG_CURVE)[0].sum() / 2
            for each in (rival, found)
        )
        shallowest = self.landscape.shallowest(found.membership, are_convex=False)
        return (found, shallowest) if shallowest > 0 and depth(theirs, ours) > _SURE else None

    def _is_isolated(self, division: Division, neighbours: int = NEIGHBOURS) -> bool:
        return self.space.normalised_cut(division.membership, neighbours) < _ISOLATED

    def _is_convex(self, division: Division, rivals: list[Division]) -> bool:
        """Whether groups lie around centres, or agree with a division that does."""
        if division.method not in _TREE_CUTS:
            return True
        round_ones = [each for each in rivals if each.model] or [self._kmeans(division.count, 0)]
        return any(self._agree(division, each) for each in round_ones)

    def _agree(self, first: Division, second: Division) -> bool:
        return agreement(first.membership, second.membership) > _AGREEMENT

    def _cost(self, division: Division) -> float:
        factor = 1 if division.model is None else _MIXTURE_HANDICAP
        return factor * self.space.normalised_cut(division.membership)

    def _icl(self, division: Division) -> float:
        """Return the integrated completed likelihood: BIC, less a penalty for overlap."""
        assert division.model is not None
        points = self.space.coordinates[:, :MIXTURE_AXES]
        (n, p), fit = points.shape, division.model.log_densities(points).max(axis=0).sum()
        return float(fit - division.count * (p + 1) * (p + 2) / 4 * np.log(n))

    def _silhouette(self, division: Division) -> float:
        own = renumbered(division.membership[:_SILHOUETTE_OBJECTS])
        means = mean_distances(self._corner, own, own, own.max() + 1)
        return round(float(silhouettes(means, own)[0].mean()), 9)

    @cached_property
    def _corner(self) -> Floats:
        return self.space.square[:_SILHOUETTE_OBJECTS, :_SILHOUETTE_OBJECTS].copy()

    @cached_property
    def _ward(self) -> Links:
        return merge(self.space.square[:_WARD_OBJECTS, :_WARD_OBJECTS], "ward")

    def _ward_groups(self, groups: int) -> Integers:
        """Return Ward's groups of the first objects, which the others join by their means."""
        points = self.space.coordinates
        if self.known is not None:
            return self.known
        if groups > _WARD_OBJECTS:
            return cut_merges(self.merges("ward"), groups)
        first = cut_merges(self._ward, groups)
        membership = centres.lloyd(points, group_means(points[: len(first)], first), 1)[0]
        return first if len(first) == len(points) else membership

    def _starts(self, groups: int, work: float) -> Iterator[Integers]:
        random = generator(self.seed, Stream.GROUP_STARTS, groups)
        for _ in range(int(np.clip(work / len(self.space), _LEAST_STARTS, _MOST_STARTS))):
            yield centres.spread_seeds(self.space.square, groups, random)

    def _kmeans(self, groups: int, effort: float) -> Division:
        points = self.space.coordinates
        starts = [group_means(points, self._ward_groups(groups))]
        starts += [points[seeds] for seeds in self._starts(groups, effort * _KMEANS_WORK)]
        membership = centres.kmeans(points, starts)
        return Division("", membership, centres.spheres(group_means(points, membership)))

    def _kmedoids(self, groups: int, effort: float) -> Division:
        square = self.space.square
        starts = [centres.medoids_of(square, self._ward_groups(groups))]
        if effort * _KMEDOIDS_WORK * _LEAST_STARTS >= len(square):
            starts += self._starts(groups, effort * _KMEDOIDS_WORK)
        medoids = centres.kmedoids(square, starts)
        membership = square[medoids].argmin(axis=0)
        return Division("", renumbered(membership), medoids=medoids[np.unique(membership)])

    def _mixture(self, groups: int, effort: float, freedom: float) -> Division:
        starts = [self.divide("kmeans", groups, effort).membership]
        is_quick = groups <= _MEMBERS and self.space.coordinates.size <= _QUICK_CELLS
        if self.known is not None:
            starts.append(self.known)
        elif effort >= 1 or is_quick:
            starts += [self._ward_groups(groups), self._density(groups, effort).membership]
        # Equal starts would give equal fits.
        starts = list({np.unique(s, return_index=True)[1][s].tobytes(): s for s in starts}.values())
        points = self.space.coordinates[:, :MIXTURE_AXES]
        return Division("", *centres.mixture(points, starts, freedom, self.space.grid_step))

    @cached_property
    def _further_cuts(self) -> Iterator[Integers]:
        return density_cuts(self.space, least_group(len(self.space)))

    def _density(self, groups: int, effort: float) -> Division:
        self._cuts.extend(islice(self._further_cuts, max(0, groups - len(self._cuts))))
        return Division("", self._cuts[groups - 1])

    def _longest(self, groups: int, effort: float, is_smoothed: bool) -> Division:
        least = max(least_group(len(self.space)), int(_FAIR_SHARE * len(self.space) / groups))
        tree = self.space.dense_tree if is_smoothed else self.space.tree
        return Division("", longest_cuts(tree, groups, least))

    def _linkage(self, groups: int, effort: float, linkage: str) -> Division:
        return Division("", cut_merges(self.merges(linkage), groups))

    def _single(self, groups: int, effort: float) -> Division:
        return Division("", cut_merges(self.space.tree.ascending(), groups))


def _before_falls(gains: Floats) -> set[int]:
    """Return the larger numbers of groups after which a further split gains least by comparison."""
    falls = gains[_EVERY_NUMBER - 1 : -1] / gains[_EVERY_NUMBER:]
    widest = np.argsort(-tie_ranks(falls), kind="stable")[:_WIDEST_STEPS]
    return set((widest + _EVERY_NUMBER + 1).tolist())


#: How each method divides. The last four serve "auto"; "robust" is a mixture with heavier tails.
METHODS: dict[str, Callable[[Divider, int, float], Division]] = {
    "density": Divider._density,
    **{name: partial(Divider._linkage, linkage=name) for name in LINKAGES},
    "kmeans": Divider._kmeans,
    "kmedoids": Divider._kmedoids,
    "mixture": partial(Divider._mixture, freedom=centres.NORMAL),
    "robust": partial(Divider._mixture, freedom=centres.ROBUST),
    "longest": partial(Divider._longest, is_smoothed=True),
    "curves": partial(Divider._longest, is_smoothed=False),
    "single": Divider._single,
}
_REASONS = {
    "finest": "it is the finest division with a valley in density at every border",
    "parted": "it has a valley in density at every border",
    "lopsided": "valleys leave one large group, and of finer divisions it has the best silhouette",
    "isolated": "hardly any near neighbours lie across its borders",
    "curves": "its borders part hardly any very near neighbours, as between thin curves",
    "step": "the arcs between its groups are all far longer than those within them",
    "census": "valleys in the density of a larger sample leave so many groups",
    "overlap": "no candidate has a valley in density at every border",
    "icl": "no division has a valley in density at every border, and this one has the best ICL",
    "silhouette": "no division has a valley at every border, and this one has the best silhouette",
}
