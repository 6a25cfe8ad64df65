"""Each question-pair feature as a plain statement of its formula, for one pair at a time.

The tests hold the feature sets to these. A pair is a named tuple with `q1`, `q2`, `words1`,
`words2`, `chars1` and `chars2`. Each function takes what is fitted and gives a function of a pair.
"""

from collections import Counter, defaultdict
from functools import cache
from math import log, prod, sqrt

LEVELS, FAR = ("words", "chars"), 7


def tokens(pair, level, size=1):
    sides = (getattr(pair, f"{level}{side}").split() for side in "12")
    return [[" ".join(side[i : i + size]) for i in range(len(side))] for side in sides]


def unordered(name, a, b):
    return {f"{name}_min": min(a, b), f"{name}_max": max(a, b)}


def prefixed(prefix, columns):
    return {f"{prefix}_{name}": value for name, value in columns.items()}


def texts_of(pairs, level, size):
    texts = {}
    for pair in pairs:
        texts[pair.q1], texts[pair.q2] = tokens(pair, level, size)
    return texts


def rarity(pairs, level, size=1):
    questions = texts_of(pairs, level, size).values()
    holders = Counter(token for question in questions for token in set(question))
    return lambda token: 1 + log((1 + len(questions)) / (1 + max(holders[token], 1)))


def cosine(a, b):
    def dot(u, v):
        return sum(value * v.get(token, 0) for token, value in u.items())

    return dot(a, b) / sqrt(dot(a, a) * dot(b, b))


def edit_distance(a, b):
    @cache
    def cost(i, j):
        if not (i and j):
            return i + j
        ways = [cost(i - 1, j) + 1, cost(i, j - 1) + 1, cost(i - 1, j - 1) + (a[i - 1] != b[j - 1])]
        swapped = i > 1 and j > 1 and a[i - 2 : i] == b[j - 2 : j][::-1]
        return min(*ways, cost(i - 2, j - 2) + 1) if swapped else min(ways)

    return cost(len(a), len(b))


def subsequence(a, b):
    @cache
    def longest(i, j):
        if not (i and j):
            return 0
        if a[i - 1] == b[j - 1]:
            return longest(i - 1, j - 1) + 1
        return max(longest(i - 1, j), longest(i, j - 1))

    return longest(len(a), len(b))


def prefix(a, b):
    return max(i for i in range(min(len(a), len(b)) + 1) if a[:i] == b[:i])


def text_overlap(pairs):
    idfs = {level: rarity(pairs, level) for level in LEVELS}

    def of_level(pair, level):
        (a, b), idf = tokens(pair, level), idfs[level]
        longer, shared, alone = max(len(a), len(b)), set(a) & set(b), [{*a} - {*b}, {*b} - {*a}]
        columns = {
            "length_difference": abs(len(a) - len(b)) / longer,
            "shared": len(shared),
            "shared_share": len(shared) / longer,
            "tfidf_shared": sum(idf(t) for t in a + b if t in shared) / sum(map(idf, a + b)),
            "tfidf_cosine": cosine(*({t: q.count(t) * idf(t) for t in q} for q in (a, b))),
            **unordered("length", len(a), len(b)),
            **unordered("unshared", *map(len, alone)),
            **unordered("unshared_idf", *(sum(map(idf, side)) for side in alone)),
            **unordered("unshared_rarest", *(max(map(idf, side), default=0) for side in alone)),
            "edit_distance": edit_distance(a, b) / longer,
            "subsequence": subsequence(a, b) / longer,
            "prefix": prefix(a, b) / longer,
            "suffix": prefix(a[::-1], b[::-1]) / longer,
        }
        for size in (2,) if level == "words" else (2, 3):
            first, second = map(set, tokens(pair, level, size))
            columns[f"jaccard_{size}"] = len(first & second) / len(first | second)
        return prefixed(level, columns)

    return lambda pair: of_level(pair, "words") | of_level(pair, "chars")


def sides(pair, level, size=1):
    a, b = map(set, tokens(pair, level, size))
    return {"two_sided": a & b, "one_sided": a ^ b}


def powerful_tokens(pairs, labels, min_pairs=5, min_rate=0.7, smoothing=4):
    outcomes, same = defaultdict(list), (sum(labels) + 1) / (len(labels) + 2)
    for pair, label in zip(pairs, labels, strict=True):
        for level in LEVELS:
            for side, found in sides(pair, level).items():
                for token in found:
                    outcomes[level, side, token].append(label == (side == "two_sided"))

    @cache
    def rate(level, side, token):
        right, usual = outcomes[level, side, token], same if side == "two_sided" else 1 - same
        smoothed = (sum(right) + smoothing * usual) / (len(right) + smoothing)
        return smoothed if len(right) >= min_pairs and smoothed >= min_rate else 0

    return lambda pair: {
        f"{level}_{side}": 1 - prod(1 - rate(level, side, token) for token in found)
        for level in LEVELS
        for side, found in sides(pair, level).items()
    }


def graph_of(edges):
    graph = defaultdict(set)
    for a, b in edges:
        if a != b:
            graph[a].add(b)
            graph[b].add(a)
    return graph


def path_length(graph, a, b, direct=True):
    reached, frontier = {a}, {a}
    for length in range(FAR):
        if b in frontier:
            return length
        frontier = {other for node in frontier for other in graph[node]} - reached
        frontier -= {b} if length == 0 and not direct else set()
        reached |= frontier
    return FAR


def core_numbers(graph):
    cores, left, k = {}, set(graph), 0
    while left:
        peeled = {node for node in left if len(graph[node] & left) <= k}
        cores |= dict.fromkeys(peeled, k)
        left, k = left - peeled, k + (not peeled)
    return cores


def co_occurrence(pairs):
    """Of a pair among `pairs`."""
    graph = graph_of((pair.q1, pair.q2) for pair in pairs)
    cores = core_numbers(graph)

    def describe(pair):
        a, b = graph[pair.q1], graph[pair.q2]
        larger = max(len(a), len(b))
        return {
            "degree_to_5": 0 < larger <= 5,
            "degree_to_30": 5 < larger <= 30,
            "degree_to_130": 30 < larger <= 130,
            "degree_difference": abs(len(a) - len(b)),
            "common_share": len(a & b) / max(len(a | b), 1),
            **unordered("degree", len(a), len(b)),
            **unordered("core", cores.get(pair.q1, 0), cores.get(pair.q2, 0)),
            "common_neighbours": len(a & b),
            "detour": path_length(graph, pair.q1, pair.q2, direct=False),
        }

    return describe


def components(pairs, labels):
    """The positive graph, and a function from a question to the set that is its component."""
    same = graph_of((p.q1, p.q2) for p, label in zip(pairs, labels, strict=True) if label)
    found = {}

    def component(question):
        if question not in found:
            members, frontier = {question}, {question}
            while frontier := {other for node in frontier for other in same[node]} - members:
                members |= frontier
            found.update(dict.fromkeys(members, frozenset(members)))
        return found[question]

    return same, component


def label_graph(pairs, labels):
    same, component = components(pairs, labels)
    negatives = [(p.q1, p.q2) for p, label in zip(pairs, labels, strict=True) if not label]
    between = Counter(frozenset(map(component, ends)) for ends in negatives)
    different, opposed = graph_of(negatives), graph_of(map(component, ends) for ends in negatives)

    def describe(pair):
        a, b = component(pair.q1), component(pair.q2)
        return {
            "verdict": 1 if a == b else -(b in opposed[a]),
            "path_length": path_length(same, pair.q1, pair.q2) if a == b else float("nan"),
            "contradicted": frozenset([a]) in between or frozenset([b]) in between,
            "negatives_between": between[frozenset([a, b])] if a != b else 0,
            "common_opposites": len(opposed[a] & opposed[b]),
            **unordered("component", len(a), len(b)),
            **unordered("opposites", len(opposed[a]), len(opposed[b])),
            **unordered("positives", len(same[pair.q1]), len(same[pair.q2])),
            **unordered("negatives", len(different[pair.q1]), len(different[pair.q2])),
        }

    return describe


def component_links(pairs, labels, all_pairs):
    """Of a pair among `all_pairs`."""
    component = components(pairs, labels)[1]
    asked = {frozenset([pair.q1, pair.q2]) for pair in all_pairs if pair.q1 != pair.q2}
    links = Counter(frozenset(map(component, ends)) for ends in asked)
    merged = graph_of(ends for ends in links if len(ends) == 2)

    def describe(pair):
        a, b = component(pair.q1), component(pair.q2)
        return {
            "links_between": links[frozenset([a, b])] if a != b else 0,
            "common_links": len(merged[a] & merged[b]),
            "link_detour": path_length(merged, a, b, direct=False),
            **unordered("links", len(merged[a]), len(merged[b])),
        }

    return describe


def component_text(pairs, labels, level, size):
    component, idf = components(pairs, labels)[1], rarity(pairs, level, size)
    texts = texts_of(pairs, level, size)

    def vector(text):
        norm = sqrt(sum(idf(token) ** 2 for token in set(text)))
        return Counter({token: idf(token) / norm for token in text})

    @cache
    def profile(members):
        return sum((vector(texts[question]) for question in members), Counter())

    def describe(pair):
        a, b = map(vector, tokens(pair, level, size))
        of_a = profile(component(pair.q1)) if pair.q1 in texts else a
        of_b = profile(component(pair.q2)) if pair.q2 in texts else b
        each = unordered("component_cosine", cosine(a, of_b), cosine(b, of_a))
        return prefixed(level, {"components_cosine": cosine(of_a, of_b), **each})

    return describe


def all_of_label_graph(pairs, labels, all_pairs):
    parts = [
        label_graph(pairs, labels),
        component_text(pairs, labels, "words", 1),
        component_text(pairs, labels, "chars", 2),
        component_links(pairs, labels, all_pairs),
    ]
    return lambda pair: {name: value for part in parts for name, value in part(pair).items()}
