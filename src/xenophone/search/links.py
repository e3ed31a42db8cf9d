"""Backpointers of the search, with best-path and N-best traceback.

A link extends its `previous` link with a label or an HMM state. Where two paths merged, a link also points to the
`other` path, whose cost was higher by `margin`. Links only point backwards, so they form a lattice.
"""

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.kernels import compile_kernel
from xenophone.search.graph import mix_hash

LINK = np.dtype(
    [
        ("previous", "i4"),
        ("other", "i4"),
        ("label", "i4"),
        ("unit_state", "i4"),
        ("frame", "i4"),
        ("margin", "f4"),
    ]
)
NO_LINK = 0


@compile_kernel
def _trace_back(links: np.ndarray, link: int, path: np.ndarray) -> int:
    """Return the length of the best path that ends at link, and write as much of its end as fits into path."""
    count = 0
    while link != NO_LINK:
        if links[link].other == NO_LINK and (links[link].label >= 0 or links[link].unit_state >= 0):
            count += 1
            if count <= len(path):
                path[len(path) - count] = links[link]
        link = links[link].previous
    return count


def trace_best_path(links: np.ndarray, link: int) -> np.ndarray:
    """Trace back the best path that ends at a link.

    Args:
        links: Link buffer, of LINK.
        link: Index of the path's last link.

    Returns:
        The path's links that have a label or an HMM state, in time order.
    """
    path = np.empty(_trace_back(links, link, links[:0]), LINK)
    _trace_back(links, link, path)
    return path


@compile_kernel
def _compact_links(links: np.ndarray, extra_costs: Floats, beam: float, new_indices: Ints) -> int:
    """Compact links in place and return their count.

    extra_costs holds, by link, the minimum cost of a path through it relative to an active path.
    """
    for index in range(len(links) - 1, 0, -1):
        if extra_costs[index] < np.inf:
            link = links[index]
            extra_costs[link.previous] = min(extra_costs[link.previous], extra_costs[index])
            if link.other != NO_LINK and extra_costs[index] + link.margin < beam:
                extra_costs[link.other] = min(extra_costs[link.other], extra_costs[index] + link.margin)
            else:
                link.other = NO_LINK
    count = 1
    for index in range(1, len(links)):
        if extra_costs[index] < np.inf:
            links[count], new_indices[index] = links[index], count
            links[count].previous = new_indices[links[count].previous]
            links[count].other = new_indices[links[count].other]
            count += 1
    return count


def collect_garbage(links: np.ndarray, active_links: Ints, beam: float) -> tuple[int, Ints]:
    """Compact the links in place, keeping those on paths within beam of an active path.

    Args:
        links: Link buffer, of LINK.
        active_links: Link of each active token, shape (token_count,).
        beam: Maximum cost of a retained path relative to the active path that it merges into.

    Returns:
        The count of retained links, and the new indices of active_links.
    """
    extra_costs, new_indices = np.full(len(links), np.inf, np.float32), np.zeros(len(links), np.int32)
    extra_costs[active_links] = 0
    return _compact_links(links, extra_costs, float(beam), new_indices), new_indices[active_links]


_PARTIAL_PATH = np.dtype([("words_hash", "u8"), ("link", "i4"), ("parent", "i4"), ("label", "i4"), ("cost", "f4")])


@compile_kernel
def _sift_heap(heap: Ints, size: int, partial_paths: np.ndarray, hole: int, path_index: int) -> None:
    """Insert path_index at position hole of a binary min-heap, and sift it up or down."""
    cost = partial_paths[path_index].cost
    while hole > 0 and partial_paths[heap[(hole - 1) // 2]].cost > cost:
        heap[hole], hole = heap[(hole - 1) // 2], (hole - 1) // 2
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += child + 1 < size and partial_paths[heap[child + 1]].cost < partial_paths[heap[child]].cost
        if partial_paths[heap[child]].cost >= cost:
            break
        heap[hole], hole = heap[child], child
    heap[hole] = path_index


@compile_kernel
def _search_partial_paths(
    links: np.ndarray,
    label_word_indices: Ints,
    beam: float,
    partial_paths: np.ndarray,
    heap: Ints,
    visited_keys: np.ndarray,
    complete_paths: Ints,
) -> int:
    """Search the lattice best-first, backwards in time, and return the count of complete_paths.

    A partial path is a link with the words after it. Each such pair is visited once.
    """
    heap_size, path_count, complete_count, visit_count = 1, 1, 0, 0
    while heap_size and complete_count < len(complete_paths):
        path_index, heap_size = np.int64(heap[0]), heap_size - 1
        _sift_heap(heap, heap_size, partial_paths, np.int64(0), np.int64(heap[heap_size]))
        link = np.int64(partial_paths[path_index].link)
        words_hash = partial_paths[path_index].words_hash
        cost = partial_paths[path_index].cost
        while path_count + 2 < len(partial_paths) and 2 * visit_count < len(visited_keys):
            key = mix_hash(words_hash, link)
            slot = np.int64(key >> np.uint64(1)) % len(visited_keys)
            while visited_keys[slot] != 0 and visited_keys[slot] != key:
                slot = (slot + 1) % len(visited_keys)
            if visited_keys[slot] == key:
                break
            visited_keys[slot], visit_count = key, visit_count + 1
            if link == NO_LINK:
                complete_paths[complete_count], complete_count = path_index, complete_count + 1
                break
            current_link, new_path = links[link], partial_paths[path_count]
            if current_link.other != NO_LINK and cost + current_link.margin < beam:
                new_path.words_hash = words_hash
                new_path.link = current_link.other
                new_path.parent = path_index
                new_path.label = -1
                new_path.cost = cost + current_link.margin
                heap_size, path_count = heap_size + 1, path_count + 1
                _sift_heap(heap, heap_size, partial_paths, heap_size - 1, path_count - 1)
            elif current_link.label >= 0:
                words_hash = mix_hash(words_hash, np.int64(label_word_indices[current_link.label]))
                new_path.parent, new_path.label, new_path.cost = path_index, current_link.label, cost
                path_index, path_count = path_count, path_count + 1
            link = np.int64(current_link.previous)
    return complete_count


def find_nbest_sequences(
    links: np.ndarray, link: int, label_word_indices: Ints, max_count: int, beam: float
) -> tuple[list[list[int]], Floats]:
    """Find the lowest-cost paths with distinct word sequences.

    Args:
        links: Link buffer, of LINK.
        link: Index of the best path's last link.
        label_word_indices: Word of each label, shape (label_count,).
        max_count: Maximum number of paths.
        beam: Maximum cost relative to the best path.

    Returns:
        The labels of each path, best first, and each path's cost relative to the best.
    """
    capacity = 1 << 15
    while True:
        partial_paths, complete_paths = np.zeros(capacity, _PARTIAL_PATH), np.zeros(max_count, np.int64)
        partial_paths[0] = (1, link, -1, -1, 0)
        visited_keys = np.zeros(2 * capacity, np.uint64)
        complete_count = _search_partial_paths(
            links, label_word_indices, beam, partial_paths, np.zeros(capacity, np.int32), visited_keys, complete_paths
        )
        is_exhausted = (
            partial_paths[capacity - 3]["cost"] > 0
            or partial_paths[capacity - 3]["parent"] > 0
            or np.count_nonzero(visited_keys) >= capacity
        )
        if complete_count == max_count or not is_exhausted or (complete_count and capacity >= 1 << 20):
            break
        capacity *= 4
    parents, labels = partial_paths["parent"], partial_paths["label"]
    sequences = []
    for path_index in complete_paths[:complete_count]:
        sequence = []
        while path_index > 0:
            if labels[path_index] >= 0:
                sequence.append(int(labels[path_index]))
            path_index = parents[path_index]
        sequences.append(sequence)
    return sequences, partial_paths["cost"][complete_paths[:complete_count]]
