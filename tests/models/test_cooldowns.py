import numpy as np

from ranni_models.world.cooldowns import LONG_AGO, move_ages


def test_ages_match_looking_back_through_each_episode():
    tokens = np.random.default_rng(0).integers(40, size=900)
    first, first_tokens = np.isin(np.arange(900), [0, 700]), (3, 17, 99)
    before = np.zeros((1, 3), np.int16)
    ages = np.asarray(move_ages(before, first_tokens, tokens[:, None], first[:, None]))[:, 0]
    for row in range(900):
        earlier = tokens[700 * (row >= 700) : row + 1][::-1].tolist()
        assert ages[row].tolist() == [
            earlier.index(token) if token in earlier else LONG_AGO for token in first_tokens
        ]
