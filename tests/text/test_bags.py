import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

import xp

CODES, LENGTHS = np.array([2, 0, 2, 1, 2]), [3, 0, 2]


def test_weighted_unit_bags_equal_scikit_learns_tfidf():
    bags = xp.bags.counted(CODES, LENGTHS, 3)
    idf = xp.bags.Idf(bags, ["a", "b", "c"])(["a", "b", "c"])

    ours = xp.bags.unit((bags * idf).tocsr()).toarray()

    np.testing.assert_allclose(ours, TfidfTransformer().fit_transform(bags).toarray(), rtol=1e-6)
    assert xp.bags.row_maxima(bags).tolist() == [2, 0, 1]


def test_a_new_token_is_as_rare_as_it_is_said_to_be():
    bags, tokens = xp.bags.counted(CODES, LENGTHS, 3), ["a", "b", "c"]

    rarest, seen_once = (xp.bags.Idf(bags, tokens, new)(["z", "a"]) for new in (0, 1))

    assert rarest[0] > rarest[1] == seen_once[0] == seen_once[1]


def test_a_row_of_zeros_is_like_nothing():
    assert xp.bags.cosines(np.array([[0.0, 0], [3, 4]]), np.array([[1.0, 0], [6, 8]])).tolist() == [
        0,
        1,
    ]
