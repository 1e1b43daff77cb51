"""Graphs as dissimilarities: the lengths of the shortest paths between their nodes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats, Integers, as_floats
from proxmap.core.dissimilarities import Dissimilarities, labelled_matrix
from proxmap.core.frames import cell_text, is_frame
from proxmap.core.labels import Labels, index_of, make_labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.threads import spans
from proxmap.errors import InputError, check_choice, counted, listed

_LENGTHS = {
    "values": "as long as its value",
    "reciprocal": "as long as 1 / its value",
    "steps": "one step long",
}
# Searches start from so many nodes at a time, whose paths cost little memory.
_SOURCES = 256
#: The nodes, each edge's two ends and its value, and the values' heading.
_Edges = tuple[Labels, Integers, Integers, Floats, str]


def shortest_paths(
    graph: Any, *, lengths: str | None = None, labels: Iterable[object] | None = None
) -> Dissimilarities:
    """Measure how far apart the nodes of a graph are along its edges.

    δ is the least sum of the edges' lengths over all paths between two nodes, by Dijkstra's
    method. Edges run both ways, and the shortest of repeated ones counts. Costs
    O(n × edges × log n) in time, and 12 n² bytes.

    Parameters
    ----------
    graph : list of edges, adjacency matrix or Dissimilarities
        A data frame or a list of tuples lists edges: two nodes, and perhaps a value. In a square
        array, sparse matrix or frame with the same labels both ways, 0 or NaN is no edge. Of
        `Dissimilarities`, such as a file of pairs gives, the pairs that are not missing are edges.
    lengths : {"values", "reciprocal", "steps"}, optional
        An edge's length: its value; 1 / its value, for strengths; or 1. By default its value,
        unless the heading is one like "weight", which could mean either.
    labels : sequence of length n, optional
        Names of a matrix's nodes.

    Returns
    -------
    Dissimilarities
        Nodes that no path joins are a missing pair. A list's nodes are sorted.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.shortest_paths([("a", "b", 2), ("b", "c", 3)]).condensed()
    array([2., 5., 3.])
    """
    from scipy.sparse import csgraph, csr_array

    nodes, first, second, values, heading = _edges(graph, labels)
    is_strength = vocabulary.WEIGHT.fullmatch(heading) or vocabulary.SIMILARITY.fullmatch(heading)
    if lengths is None and is_strength and (values != 1).any():
        raise InputError(
            f"Column {heading!r} may hold lengths or strengths. Set `lengths` to values if a large "
            "one means far, to reciprocal if it means close, or to steps to ignore it."
        )
    check_choice("lengths", lengths := lengths or "values", _LENGTHS)
    if lengths == "steps":
        values = np.ones(len(values))
    if (bad := np.flatnonzero(~(values >= 0) | np.isinf(values))).size:
        raise InputError(
            f"The edge {nodes[first[bad[0]]]} – {nodes[second[bad[0]]]} has the value "
            f"{values[bad[0]]:g}, and needs a finite one that is not negative. Correct it, or set "
            "`lengths` to steps."
        )
    if lengths == "reciprocal":
        first, second, values = first[values > 0], second[values > 0], 1 / values[values > 0]
    n = len(nodes)
    require_memory(12 * n * n, f"The paths among {n:,} nodes", "Use a part of the graph.")
    # SciPy would add up the lengths of a repeated edge.
    by_length = np.argsort(values)
    pairs = np.minimum(first, second) * n + np.maximum(first, second)
    pairs, shortest = np.unique(pairs[by_length], return_index=True)
    ends = tuple(end.astype(np.int32) for end in np.divmod(pairs, n))
    edges = csr_array((values[by_length[shortest]], ends), shape=(n, n))
    paths = _all_paths(edges)
    paths[np.isinf(paths)] = np.nan
    text = f"Shortest paths along {counted(len(pairs), 'edge')}, each {_LENGTHS[lengths]}"
    notes = [Note("shortest-paths", f"{text} (`lengths`) and running both ways.")]
    count, parts = csgraph.connected_components(edges, directed=False)
    if count > 1:
        apart = nodes.take(np.flatnonzero(parts != np.bincount(parts).argmax()))
        text = f"The graph has {count:,} parts, and no path leads from the largest to"
        notes.append(Note("separate-parts", f"{text} {listed(apart)}. Map one part at a time."))
    # The two directions add the same lengths in another order.
    found = Dissimilarities(paths, nodes, asymmetry="upper").replace(notes=notes)
    return with_integer_nodes(found, graph)


def _all_paths(edges: Any) -> Floats:
    """Search from most nodes. The rest are no neighbours, and take their paths from those."""
    from scipy.sparse import csgraph, csr_array

    n, given = edges.shape[0], edges.tocoo()
    ends = np.append(given.row, given.col), np.append(given.col, given.row)
    both = csr_array((np.tile(given.data, 2), ends), shape=(n, n))
    neighbours, lengths = (np.split(x, both.indptr[1:-1]) for x in (both.indices, both.data))
    # A node with a loop is its own neighbour, and so is searched from.
    is_source, paths = np.zeros(n, dtype=bool), np.empty((n, n))
    for node in np.argsort(np.diff(both.indptr), kind="stable").tolist():
        if not is_source[node]:
            is_source[neighbours[node]] = True
    sources = np.flatnonzero(is_source)
    for start, stop in spans(len(sources), _SOURCES):
        paths[sources[start:stop]] = csgraph.dijkstra(both, indices=sources[start:stop])
    for node in np.flatnonzero(~is_source).tolist():
        onward = paths[neighbours[node]] + lengths[node][:, None]
        paths[node] = onward.min(axis=0, initial=np.inf)
        paths[node, node] = 0
    return paths


def with_integer_nodes(found: Dissimilarities, pairs: Any) -> Dissimilarities:
    """Index results by integers, so that they join back, if a pandas frame's nodes are such."""
    if index_of(pairs) is None or not is_frame(pairs) or found.labels.frame_index is not None:
        return found
    ends = [column for _, column in pairs.items() if column.dtype.kind in "iu"]
    if len(ends) < 2 or not {str(x) for end in ends for x in end.unique()} >= set(found.labels):
        return found
    import pandas

    index = pandas.Index(list(map(int, found.labels)))
    return found._with(labels=Labels(found.labels, frame_index=index, spell_index=True))


def _edges(graph: Any, labels: Iterable[object] | None) -> _Edges:
    if hasattr(graph, "tocoo"):
        if graph.shape[0] != graph.shape[1]:
            raise InputError(f"An adjacency matrix must be square, not of shape {graph.shape}.")
        cells = graph.tocsr().tocoo()
        nodes = make_labels(labels, graph.shape[0])[0]
        first, second, values = cells.row, cells.col, cells.data.astype(np.float64)
    elif (columns := _listed_columns(graph)) is not None:
        if labels is not None:
            raise InputError("`labels` is for a matrix. A list of edges names its own nodes.")
        return _from_list(columns)
    else:
        array, nodes, _ = labelled_matrix(graph, labels)
        if array.ndim == 1:
            given = ~np.isnan(array)
            first, second = (end[given] for end in np.triu_indices(len(nodes), 1))
            return nodes, first, second, array[given], ""
        first, second = np.nonzero(array)
        values = array[first, second].astype(np.float64)
    given = (values != 0) & ~np.isnan(values) & (first != second)
    return nodes, first[given].astype(np.int64), second[given].astype(np.int64), values[given], ""


def _listed_columns(graph: Any) -> list[tuple[str, list[Any]]] | None:
    """Return the headings and cells of a list of edges, the nodes first; None for a matrix."""
    if is_frame(graph):
        import narwhals as nw

        frame = nw.from_native(graph, eager_only=True)
        names = list(map(str, frame.columns))
        headed = (vocabulary.PAIR.fullmatch("\n".join(names[k : k + 2])) for k in range(len(names)))
        start = next((k for k, is_pair in enumerate(headed) if is_pair), None)
        rows = map(str, getattr(graph, "index", ()))
        is_square = set(names) == set(rows) or set(names[1:]) == set(map(str, frame[:, 0]))
        if is_square or (start is None and len(names) > 3):
            return None
        columns = [(name, x.to_list()) for name, x in zip(names, frame.iter_columns(), strict=True)]
        start = start or 0
        return columns[start : start + 2] + columns[:start] + columns[start + 2 :]
    if isinstance(graph, Dissimilarities | str) or not isinstance(graph, Iterable):
        return None
    edges = graph if isinstance(graph, np.ndarray) else list(graph)
    widths = {len(edge) if hasattr(edge, "__len__") else 0 for edge in edges}
    if widths not in ({2}, {3}) or (widths == {len(edges)} and not isinstance(edges[0], tuple)):
        return None
    return [("", list(cells)) for cells in zip(*edges, strict=True)]


def _from_list(columns: list[tuple[str, list[Any]]]) -> _Edges:
    if len(columns) not in (2, 3):
        raise InputError(
            "A list of edges has two columns of nodes and at most one of values, but this has "
            f"{listed([name for name, _ in columns])}. Select those."
        )
    ends = [list(map(cell_text, cells)) for _, cells in columns[:2]]
    nodes = Labels({*ends[0], *ends[1]})
    if "" in nodes.positions or not nodes:
        raise InputError("An edge lacks one of its nodes, or there is none. Name both of each.")
    nodes = nodes.take(nodes.order)
    first, second = (np.array([nodes.positions[name] for name in names]) for names in ends)
    heading, cells = columns[2] if len(columns) == 3 else ("", [1] * len(first))
    return nodes, first, second, as_floats(cells, "The column of the edges' values"), heading
