import numpy as np
from numpy.testing import assert_allclose

from riskweave.families.payments.sensing import DOWN, MOVE, STROKE_COLUMNS, UP, denoise, motion_grid, strokes

NAN = np.nan


def test_a_spike_is_replaced_by_its_neighbours_and_a_change_of_posture_stays():
    assert_allclose(denoise(np.array([1, 2, 1, 90, 2, 1, 2.0])), [1, 2, 1, 1.5, 2, 1, 2])
    posture = np.array([1, 1.1, 1, 1.1, 1, 1.1, 1, 9, 9.1, 9, 9.1])
    assert_allclose(denoise(posture), posture)


def test_motion_is_interpolated_on_a_grid_that_ends_at_the_last_reading_and_gaps_are_masked():
    time, values = np.array([0, 20, 70]), np.array([[0, 0, 0], [2, 4, 6], [7, 14, 21.0]])
    grid = motion_grid(time, np.zeros(3, int), values, np.array([[0, 3], [0, 2], [0, 0]]), 8, 10)
    assert_allclose(grid[0, :, 1], [0, 2, 4, 6, NAN, NAN, 12, 14])
    assert_allclose(grid[1, :, 0], [NAN, NAN, NAN, NAN, 0, 0, 1, 2])
    assert np.isnan(grid[:, :, 3:]).all() and np.isnan(grid[2]).all()


def test_a_stroke_runs_from_one_down_to_the_next():
    time, action = np.array([0, 80, 300, 330, 400]) * 1000, np.array([DOWN, UP, DOWN, MOVE, UP])
    touch = np.array([[0, 0, 1, NAN], [0, 0, 1, NAN], [6, 8, 2, NAN], [9, 12, 7, NAN], [9, 22, 3, NAN]])
    [[absent, first, second]] = strokes(time, action, np.array([1, 1, 2, 2, 2]), touch, np.array([[0, 5]]), 3)
    expected = {"hold_ms": 100, "gap_ms": 220, "first_move_ms": 30, "peak_pressure_ms": 30, "path": 15, "reach": 10}
    expected |= {"shift_y": 14, "moves": 1, "new_screen": 1, "mean_pressure": 4, "peak_pressure": 7, "mean_size": NAN}
    assert_allclose([second[STROKE_COLUMNS.index(name)] for name in expected], list(expected.values()))
    assert_allclose(first[:2], [80, NAN])
    assert np.isnan(absent).all()
