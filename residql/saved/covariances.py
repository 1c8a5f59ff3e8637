"""A covariance, with what decides each estimate's degrees of freedom and whether it has an error at all."""

import numpy as np

from residql.engine.covariance import Covariance, Stratum
from residql.engine.few_clusters import HeavyClusters
from residql.saved.document import Field, Json


def covariance_fields(covariance: Covariance, coefficients: Covariance | None = None) -> Json:
    """`coefficients` is the fit's own covariance, whose clusters a wider one need not repeat."""
    unknown, within, clusters = covariance.unknown, covariance.within, covariance.clusters
    shared = coefficients is not None and clusters and clusters is coefficients.clusters
    return {
        "root": covariance.root,
        "df": covariance.df,
        "undefined": unknown and {"basis": unknown[0], "directions": unknown[1]},
        "within_groups": within and {"columns": np.flatnonzero(within.columns), "df": within.df},
        "nested": [{"grouping": at, "within": name} for at, name in covariance.nested] or None,
        "one_way_roots": covariance.one_way or None,
        "few_clusters": "same" if shared else list(map(_cluster_fields, clusters)) or None,
    }


def read_covariance(field: Field, rank: int, further: int = 0, coefficients: Covariance | None = None) -> Covariance:
    """Of `rank` coefficients and `further` other parameters."""
    found = Covariance(field["root"].array(rank + further, None, finite=False), field["df"].number())
    if own := field.get("undefined"):
        basis = own["basis"].array(rank + further, None)
        found = found._replace(unknown=(basis, own["directions"].array(basis.shape[1], None)))
    if own := field.get("within_groups"):
        within = np.isin(np.arange(rank), own["columns"].positions(rank))
        found = found._replace(within=Stratum(within, own["df"].number()))
    found = found._replace(
        nested=tuple((own["grouping"].whole(), own["within"].text()) for own in field.each("nested")),
        one_way=tuple(own.array(rank, None) for own in field.each("one_way_roots")),
    )
    if coefficients and (own := field.get("few_clusters")) and own.holds(str):
        own.word(["same"])
        return found._replace(clusters=coefficients.clusters)
    return found._replace(clusters=tuple(_read_clusters(own, rank) for own in field.each("few_clusters")))


def _condensed(heavy: HeavyClusters) -> HeavyClusters:
    """With a direction for every level that crosses a cluster, its rows could be worked out.

    Only directions that move a coefficient count, and of the levels' part only its inner products.
    """
    width, count = len(heavy.inverse_root), len(heavy.vectors)
    sizes = np.linalg.norm(heavy.vectors[:, :width], axis=1)
    kept = sizes >= 1e-13 * sizes.max()
    own, levels = np.hsplit(heavy.vectors[kept], [width])
    clusters = np.searchsorted(heavy.starts, np.arange(count), side="right")[kept]
    return heavy._replace(
        vectors=np.column_stack([own, np.transpose(np.linalg.qr(levels.T, mode="r"))]),
        leverages=heavy.leverages[kept],
        starts=np.unique(clusters, return_index=True)[1],
    )


def _cluster_fields(heavy: HeavyClusters) -> Json:
    heavy = _condensed(heavy)
    return {
        "name": heavy.name,
        "fewest": heavy.fewest,
        "basis": heavy.inverse_root,
        "directions": heavy.vectors,
        "leverages": heavy.leverages,
        "starts": heavy.starts,
        "plain_root": heavy.plain,
        "corrected_root": heavy.corrected,
    }


def _read_clusters(field: Field, rank: int) -> HeavyClusters:
    count = len(leverages := field["leverages"].array(None))
    vectors, starts = field["directions"].array(count, None), field["starts"].positions(count)
    field["directions"].require(vectors.shape[1] >= rank, "as wide as the coefficients")
    field["starts"].require(len(starts) and starts[0] == 0 and (np.diff(starts) > 0).all(), "rising from 0")
    roots = (field[name].array(rank, None) for name in ("plain_root", "corrected_root"))
    basis = field["basis"].array(rank, rank)
    return HeavyClusters(field["name"].text(), field["fewest"].positive(), basis, vectors, leverages, starts, *roots)
