import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.special import expit

from pcm_jax import ControlParameters, cell_centres, control_at, pitch_control, player_control
from pcm_jax.control.maps import compute_control_maps
from pcm_jax.control.parameters import DEFAULTS

GRID = (6, 9)
ATTACKING = np.arange(22) < 11
KEEPERS = np.arange(22) % 11 == 0
# Under `jit` values are not validated, so a random cluster at the centre spot is not mistaken for pitch fractions.
compute_team_map, compute_player_maps = (jax.jit(f, static_argnames="grid") for f in (pitch_control, player_control))


def make_random_frame(seed, spread=1.0, absent_fraction=0.0):
    random = np.random.default_rng(seed)
    positions = random.uniform(-1, 1, (22, 2)) * [50, 32] * spread
    positions[2:][random.random(20) < absent_fraction] = np.nan
    return positions, random.normal(0, 2, (22, 2)), random.uniform(-1, 1, 2) * [50, 32], ATTACKING, ~ATTACKING & KEEPERS


def integrate_ode(positions, velocities, ball, attacking, goalkeeper, length=105, width=68, p=DEFAULTS, rtol=1e-5):
    """Return each player's control, from Spearman's differential equation and SciPy's solver."""
    cells = np.stack(np.meshgrid(*cell_centres(GRID, length, width)), -1).reshape(-1, 2).astype(float)
    is_present = np.isfinite(positions[:, 0])
    defenders = [-1e4, -1e4, *sorted(positions[is_present & ~attacking, 0])]
    is_keeper_assumed = not (is_present & goalkeeper & ~attacking).any() and (is_present & ~attacking).sum() < 11
    second_last = defenders[-1] if is_keeper_assumed else defenders[-2]
    second_last = second_last if second_last > -1e4 else np.inf
    is_active = is_present & ~(attacking & (positions[:, 0] > max(second_last, ball[0], 0) + p.offside_margin_m))
    start = (positions + p.reaction_s * velocities)[is_active]
    delay_s = p.reaction_s + np.linalg.norm(cells - start[:, None], axis=-1) / p.player_speed_m_s
    delay_s -= np.linalg.norm(cells - ball, axis=-1) / p.ball_speed_m_s
    rate = p.control_rate_hz * np.where(goalkeeper & ~attacking, p.goalkeeper_factor, 1)[is_active, None]
    s = p.arrival_sigma_s * np.sqrt(3) / np.pi

    def compute_derivative(time, control_by_player):
        return ((1 - control_by_player.reshape(delay_s.shape).sum(0)) * rate * expit((time - delay_s) / s)).ravel()

    end = max(delay_s.min(0).max(), 0) + 12
    control_by_player = np.zeros((len(positions), *GRID))
    control_by_player[is_active] = (
        solve_ivp(compute_derivative, (0, end), np.zeros(delay_s.size), rtol=rtol, atol=rtol / 100)
        .y[:, -1]
        .reshape(-1, *GRID)
    )
    return control_by_player


def test_matches_the_reference(shared):
    reference = np.load(shared / "reference" / "pitch-control.npz")
    frames = [reference[name] for name in ("positions", "velocities", "ball", "attacking", "goalkeeper")]
    assert np.abs(pitch_control(*frames) - reference["exact"]).max() < 0.001
    np.testing.assert_allclose(cell_centres()[0], reference["grid_x"], atol=1e-4)


@given(st.integers(0, 10_000), st.sampled_from([1.0, 0.3, 0.04]), st.sampled_from([0.0, 0.5, 0.9]))
def test_agrees_with_the_differential_equation(seed, spread, absent_fraction):
    frame = make_random_frame(seed, spread, absent_fraction)
    control_by_player = integrate_ode(*frame)
    np.testing.assert_allclose(compute_team_map(*frame, grid=GRID), control_by_player[ATTACKING].sum(0), atol=0.002)
    np.testing.assert_allclose(compute_player_maps(*frame, grid=GRID), control_by_player, atol=0.002)


@pytest.mark.parametrize(
    "parameters",
    [
        ControlParameters(0.5, 6.5, 20.0, 0.6, 6.0, 2.5, 1.0),
        ControlParameters(0.9, 4.0, 12.0, 0.3, 3.5, 1.0, np.inf),
        ControlParameters(arrival_sigma_s=1.8, control_rate_hz=17, goalkeeper_factor=9),
        ControlParameters(arrival_sigma_s=0.2, control_rate_hz=2.3),
    ],
)
def test_other_parameters_and_pitches(parameters):
    for frame in make_random_frame(3), make_random_frame(4, 0.2):
        control = pitch_control(*frame, grid=GRID, pitch_length=90.0, pitch_width=55.0, parameters=parameters)
        np.testing.assert_allclose(control, integrate_ode(*frame, 90, 55, parameters)[ATTACKING].sum(0), atol=0.002)


def test_control_at_cell_centres_equals_the_map():
    frames = [make_random_frame(seed) for seed in (0, 1)]
    cells = np.stack(np.meshgrid(*cell_centres(GRID)), -1).reshape(-1, 2)
    points = np.stack([cells, cells[::-1]])
    points[0, 5] = np.nan
    expected = np.stack(
        [pitch_control(*frame, grid=GRID).ravel()[::step] for frame, step in zip(frames, (1, -1), strict=True)]
    )
    expected[0, 5] = np.nan
    np.testing.assert_allclose(control_at(points, *map(np.stack, zip(*frames, strict=True))), expected, atol=1e-5)


def test_derivatives_are_those_of_the_differential_equation():
    """Each input is perturbed in a random direction, and the ODE solver's central difference is the reference."""
    frames, random = [make_random_frame(5), make_random_frame(6, 0.4, 0.3)], np.random.default_rng(0)
    frames[0][0][11] = cell_centres(GRID)[0][-1] - 4, 1  # the goalkeeper, so that his factor counts
    arrays = [np.stack(field) for field in zip(*frames, strict=True)]
    weights, inputs = random.uniform(0.5, 1.5, (2, *GRID)), (*arrays[:3], 105.0, DEFAULTS)

    def compute_total(positions, velocities, ball, length, parameters):
        control = pitch_control(
            positions, velocities, ball, *arrays[3:], grid=GRID, pitch_length=length, parameters=parameters
        )
        return (control * weights).sum()

    def compute_reference(positions, velocities, ball, length, parameters):
        rows = zip(positions, velocities, ball, *arrays[3:], strict=True)
        return (
            np.stack([integrate_ode(*f, length, 68, parameters, 1e-7)[ATTACKING].sum(0) for f in rows]) * weights
        ).sum()

    leaves, tree = jax.tree.flatten(inputs)
    for index, gradient in enumerate(jax.tree.leaves(jax.jit(jax.grad(compute_total, range(5)))(*inputs))):
        step = 0.01 * (random.normal(size=gradient.shape) if gradient.ndim else leaves[index] / 4)
        perturbed = ([*leaves[:index], leaves[index] + sign * step, *leaves[index + 1 :]] for sign in (1, -1))
        upper, lower = (compute_reference(*jax.tree.unflatten(tree, values)) for values in perturbed)
        assert (gradient * step).sum() == pytest.approx((upper - lower) / 2, rel=0.02, abs=2e-6), index


@pytest.mark.parametrize(("attacker_x", "is_onside"), [(29, True), (35, False)])
def test_a_missing_goalkeeper_column_equals_a_nan_one(attacker_x, is_onside):
    positions = np.array([[attacker_x, 0], [30, 20], [20, -20], [np.nan, np.nan]])
    velocities, attacking, goalkeeper = np.zeros((4, 2)), np.arange(4) == 0, np.arange(4) == 3
    with_nan, without_column = (
        control_at(positions[:1], positions[:n], velocities[:n], np.zeros(2), attacking[:n], goalkeeper[:n])
        for n in (4, 3)
    )
    np.testing.assert_allclose(without_column, with_nan, atol=1e-6)
    np.testing.assert_allclose(with_nan, float(is_onside), atol=0.01)


def test_value_and_gradient_are_finite_in_degenerate_frames():
    x, y = cell_centres(GRID)
    on_a_cell, all_absent = np.tile([x[2], y[1]], (4, 1)), np.full((4, 2), np.nan)
    one_player = np.where(np.arange(4)[:, None] == 0, on_a_cell, np.nan)
    positions = np.stack([on_a_cell, on_a_cell - 900, all_absent, one_player, on_a_cell])
    ball = np.stack([*[on_a_cell[0]] * 4, all_absent[0]])

    def compute_total(positions, velocities, ball):
        control = pitch_control(positions, velocities, ball, np.arange(4) < 2, np.zeros(4, bool), grid=GRID)
        return control.sum(), control

    gradients, control = jax.jit(jax.vmap(jax.grad(compute_total, (0, 1, 2), has_aux=True)))(
        positions, 0 * positions, ball
    )
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    np.testing.assert_allclose(control.mean((1, 2)), [0.5, 0.5, 0.5, 1, 0.5], atol=1e-4)
    assert gradients[0][0, :2].sum() != 0


def test_player_control_has_the_gradient_of_team_control():
    """One is by automatic differentiation, and the other in closed form."""
    positions, *other_arrays = (field[8:14] if len(field) == 22 else field for field in make_random_frame(2, 0.3))
    team = jax.jacfwd(lambda x: pitch_control(x, *other_arrays, grid=GRID).sum())
    players = jax.grad(lambda x: player_control(x, *other_arrays, grid=GRID)[:3].sum())
    expected = jax.jit(players)(positions)
    np.testing.assert_allclose(jax.jit(team)(positions), expected, atol=0.01 * abs(expected).max())


def test_matches_of_any_length_share_one_program_and_give_each_frames_map(monkeypatch, caplog):
    monkeypatch.setattr("pcm_jax.control.maps.CHUNK_FRAMES", 4)
    positions = np.random.default_rng(0).uniform(-30, 30, (3, 5, 4, 2)).astype(np.float32)
    other_arrays = np.zeros((4, 2), np.float32), np.zeros(2, np.float32), np.arange(4) < 2, np.arange(4) == 3
    maps = pitch_control(positions, *other_arrays)
    with jax.log_compiles():
        shorter = pitch_control(positions[0], *other_arrays)
    assert "Compiling" not in caplog.text
    np.testing.assert_array_equal(shorter, maps[0])
    np.testing.assert_array_equal(jax.jit(lambda: pitch_control(positions, *other_arrays))(), maps)
    assert compute_control_maps((positions[:0], *other_arrays)).shape == (0, 5, 32, 50)
    np.testing.assert_allclose(maps, jax.jit(pitch_control)(positions, *other_arrays), atol=1e-5)


def test_a_long_match_needs_little_more_memory_than_its_maps():
    frames = [jax.ShapeDtypeStruct((140_000, *shape), jnp.float32) for shape in ((22, 2), (22, 2), (2,))]
    memory = jax.jit(pitch_control).lower(*frames, ATTACKING, KEEPERS).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 0.25 * memory.output_size_in_bytes


def test_the_gradient_of_a_long_match_stores_no_players_by_cells():
    frames = [jax.ShapeDtypeStruct((2_000, *shape), jnp.float32) for shape in ((6, 2), (6, 2), (2,))]
    gradient = jax.grad(lambda *frame: (pitch_control(*frame, ATTACKING[8:14], KEEPERS[8:14]) ** 2).sum())
    assert jax.jit(gradient).lower(*frames).compile().memory_analysis().temp_size_in_bytes < 3 * 2_000 * 1600 * 4


@given(st.integers(0, 1000), st.sampled_from([0.0, 0.3, 1.0]), st.sampled_from([11, 11, 12]))
def test_sorting_the_teams_changes_no_map(seed, absent_fraction, attacker_count):
    """The columns are shuffled, and three are of absent substitutes. A team of 12 cannot be sorted."""
    positions, velocities, ball, _, goalkeeper = make_random_frame(seed, absent_fraction=absent_fraction)
    attacking = np.arange(22) < attacker_count
    expected = compute_team_map(positions, velocities, ball, attacking, goalkeeper, grid=GRID)
    columns = np.random.default_rng(seed).permutation(25)
    positions = np.vstack([positions, np.full((3, 2), np.nan)])[columns]
    frame = positions, velocities[columns % 22], ball, attacking[columns % 22], goalkeeper[columns % 22]
    np.testing.assert_allclose(compute_control_maps(frame, grid=GRID), expected, atol=1e-4)
