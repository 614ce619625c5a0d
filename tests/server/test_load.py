import math

import pytest

from isogloss.server.load import LoadAverage


def test_the_mean_follows_the_tasks_in_hand_and_never_passes_their_most():
    now = [0.0]
    load = LoadAverage(lambda: now[0])
    load.add(4)
    assert load.mean == 0
    now[0] = 3
    assert load.mean == pytest.approx(4 * (1 - 1 / math.e))
    load.add(-3)
    now[0] = 1000
    assert load.mean == 1
