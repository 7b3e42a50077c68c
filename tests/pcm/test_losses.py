import dm_pix
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import pcm_jax
from pcm_jax import Ending, Frame, Label, crps, elbo_loss, gaussian_kl, load_epv, map_value, rule_labels, ssim
from pcm_jax.control.parameters import DEFAULTS
from pcm_jax.data.sequences import ATTACKING
from pcm_jax.data.windows import get_window_frames
from pcm_jax.model.classifier import classifier_loss, predict_labels
from pcm_jax.model.distributions import Logistic, Mixture
from pcm_jax.model.hazards import combine_hazards
from pcm_jax.model.player_features import read_frame
from pcm_jax.model.player_losses import compute_effort, compute_energy_score, compute_summaries, encode_outcomes
from pcm_jax.training.player_task import sample_value_points

MAPS = np.random.default_rng(0).random((2, 3, 32, 50), np.float32)


def test_ssim_is_dm_pix_with_its_defaults():
    other = 0.7 * MAPS + 0.3 * MAPS[::-1]
    expected = jax.jit(dm_pix.ssim)(MAPS.reshape(-1, 32, 50, 1), other.reshape(-1, 32, 50, 1))
    np.testing.assert_allclose(jax.jit(ssim)(MAPS, other).ravel(), expected, atol=1e-5)


@given(*[st.floats(-1.5, 1.5, width=32)] * 4)
def test_kl_against_scipy(mean_q, log_q, mean_p, log_p):
    q, p = stats.norm(mean_q, np.exp(log_q)), stats.norm(mean_p, np.exp(log_p))
    x = np.linspace(*q.ppf([1e-10, 1 - 1e-10]), 2001)
    expected = integrate.simpson(q.pdf(x) * (q.logpdf(x) - p.logpdf(x)), x=x)
    assert jax.jit(gaussian_kl)(mean_q, log_q, mean_p, log_p) == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_elbo_on_known_numbers():
    flat, kl = np.full((2, 3, 32, 50), 0.5, np.float32), np.array([[10.0, 20, 30], [0, 0, 0]])
    rebuilt = flat * np.float32([1, 0.5])[:, None, None, None]
    luminance = (2 * 0.5 * 0.25 + 1e-4) / (0.5**2 + 0.25**2 + 1e-4)
    losses = jax.jit(jax.vmap(lambda *one: elbo_loss(*one, beta=0.01, cell_weight=2.0)))(flat, rebuilt, kl)
    np.testing.assert_allclose(losses, [0.2, 1 - luminance + 2 * 0.25**2], atol=1e-3)


def test_crps_of_a_gaussian():
    samples, observation = stats.norm.ppf((np.arange(2000) + 0.5) / 2000), np.array([0.0, 1.3])
    expected = observation * (2 * stats.norm.cdf(observation) - 1) + 2 * stats.norm.pdf(observation) - np.pi**-0.5
    np.testing.assert_allclose(crps(np.stack([samples, samples[::-1]]), observation), expected, atol=1e-4)


def test_the_rule_and_the_confidence():
    maps = np.array([0.5, 0.52, 0.525, 0.51])[:, None, None] * np.ones((32, 50))
    assert rule_labels(maps).tolist() == [Label.PUSHING, Label.STAYING, Label.BACKING]
    logits = np.log([[0.96, 0.04], [0.94, 0.06], [0.04, 0.96]])
    assert jax.jit(predict_labels)(logits).tolist() == [Label.PUSHING, Label.STAYING, Label.BACKING]


def test_the_papers_classifier_learns_from_clear_cases_alone():
    loss = jax.jit(jax.vmap(lambda change: classifier_loss(np.log([0.8, 0.2]), change, graded=False)))
    np.testing.assert_allclose(loss(np.array([0.02, 0.005, -0.02])), [-np.log(0.8), 0, -np.log(0.2)], atol=1e-6)


def test_the_default_classifier_is_95_percent_sure_of_a_clear_case():
    loss = jax.jit(jax.vmap(lambda change: classifier_loss(np.log([0.8, 0.2]), change, graded=True)))
    pushing = np.array([0.95, 0.5, 0.05])
    expected = -pushing * np.log(0.8) - (1 - pushing) * np.log(0.2)
    np.testing.assert_allclose(loss(np.array([0.01, 0, -0.01])), expected, atol=1e-5)


def test_logistic_points_and_mixtures_against_scipy():
    means, scales, point = np.array([[0.0, 1], [3, -2]]), np.array([[0.5, 2], [1, 1]]), np.array([1.0, np.nan])
    mixture = Mixture(np.log([0.25, 0.75]), Logistic(jnp.array(means), jnp.array(scales)))
    density = [0.25, 0.75] @ stats.logistic(means[:, 0], scales[:, 0]).pdf(1.0)
    assert jax.jit(Mixture.log_prob)(mixture, point) == pytest.approx(np.log(density), rel=1e-5)
    samples = jax.jit(jax.vmap(mixture.sample, (0, None)))(np.array([0.24, 0.26]), np.array([0.1, 0.7]))
    np.testing.assert_allclose(samples, stats.logistic(means, scales).ppf([0.1, 0.7]), rtol=1e-5)


@pytest.mark.parametrize(
    ("is_tracked", "duration_s", "ending", "likelihood"),
    [
        ("11100", 2, Ending.LOSS, 0.7**2 * 0.15),
        ("10000", 0, Ending.STOPPAGE, 0.1),
        ("11111", 9, Ending.SHOT, 0.7**5),
        ("11100", 2, Ending.SHOT, 0.7**2 * 0.05),
        ("11100", 2, Ending.NONE, 0.7**2),  # censored: it is known only to have survived
        ("10000", 4, Ending.LOSS, 0.7**3),  # censored: too long after the last observed frame
    ],
)
def test_survival_likelihood_on_known_numbers(is_tracked, duration_s, ending, likelihood):
    outcomes = jax.jit(encode_outcomes)(np.array(list(is_tracked)) == "1", duration_s, int(ending))
    assert np.prod(np.array([0.15, 0.05, 0.1, 0.7]) ** np.asarray(outcomes)) == pytest.approx(likelihood, rel=1e-5)


def test_a_shot_competes_only_after_a_loss_and_a_stoppage():
    hazards = np.exp(jax.jit(combine_hazards)(np.log([0.2 / 0.7, 0.1 / 0.7]), np.log(0.25 / 0.75)))
    np.testing.assert_allclose(hazards, [0.2, 0.7 * 0.25, 0.1, 0.7 * 0.75], rtol=1e-5)


@pytest.mark.parametrize("sample_count", [2, 4])
def test_the_energy_score_of_scalars_is_the_crps_and_is_proper(sample_count):
    observation, *samples = np.random.default_rng(0).normal(size=(1 + sample_count, 40_000, 1))
    weights = np.full((sample_count, 1), 1 / sample_count)
    score = jax.jit(
        lambda scale, shift: compute_energy_score(scale * np.array(samples) + shift, observation, weights).mean()
    )
    assert score(1.0, 0.0) == pytest.approx(np.pi**-0.5, abs=0.01)
    assert score(1.0, 0.0) < min(score(0.6, 0.0), score(1.5, 0.0), score(1.0, 0.4)) - 0.01


@pytest.mark.parametrize(("weights", "expected"), [([0.5, 0.5, 0], 1 - 2 * 0.25 * 3 / 2), ([1, 0], 1)])
def test_the_energy_score_ignores_where_a_sample_without_weight_lies(weights, expected):
    for outlier in (5, 50):
        samples = np.array([*[1.0, 3][: len(weights) - 1], outlier])[:, None]
        score = compute_energy_score(samples, np.array([2.0]), np.array(weights, float))
        assert score == pytest.approx(expected, abs=1e-3)


def test_the_control_surrogate_follows_the_value_of_real_maps(windows, maps):
    frames, epv = get_window_frames(windows), load_epv()

    def compute_value(positions, velocities, ball, goalkeeper):
        lineup = read_frame(Frame(positions, velocities, ball, ATTACKING, goalkeeper))[0]
        return compute_summaries(DEFAULTS, sample_value_points(epv), lineup, positions, velocities, ball)["value"][0]

    surrogate = jax.jit(jax.vmap(jax.vmap(compute_value)))(*frames[:3], frames.goalkeeper)
    np.testing.assert_allclose(surrogate / 30, map_value(maps, epv) / epv.sum(), atol=0.03)


def test_effort_measures_speed_and_acceleration_of_the_players_in_view():
    time_s = np.arange(4.0)[:, None, None]
    push = np.array([[3.0, 4], [50, 0]])
    effort = jax.jit(compute_effort)(push * time_s**2 / 2, push * time_s, np.tile([True, False], (4, 1)))
    np.testing.assert_allclose(effort, [[10, 5, 5], [15, 5, 5]], rtol=1e-4)


def test_ssim_in_chunks_equals_ssim_at_once(monkeypatch):
    maps = np.random.default_rng(0).random((2, 3, 32, 50), np.float32)
    expected = pcm_jax.ssim(maps, maps[0])
    monkeypatch.setattr("pcm_jax.model.losses.CHUNK_MAPS", 4)
    np.testing.assert_allclose(pcm_jax.ssim(maps, maps[0]), expected, atol=1e-5)
