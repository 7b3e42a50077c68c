"""Spearman's pitch-control equation and its derivatives, solved by quadrature in place of time steps.

Let `s` be the logistic scale of the arrival times, `b_j` the probability that player j arrives before the ball, and
`w = exp((T - ball's arrival) / s) - 1`. The survival function, the probability that nobody controls the ball by time
T, is `prod_j (1 + b_j w) ** (-lambda_j s)`. Only each player's cumulative incidence is an integral, which a few
Gauss-Legendre nodes approximate.

The code is arranged for XLA's CPU compiler, which fuses cheap operations into one loop, and materialises the result
of an expensive one, such as a division, that has several consumers.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from arm_jax.core.chunks import is_traced
from arm_jax.core.frames import AnyArray, Frame
from arm_jax.core.pitch import TEAM_SIZE, compute_offside_line
from pcm_jax.control.parameters import ControlParameters

SCALE_PER_SIGMA = math.sqrt(3) / math.pi  # the scale `s` of a logistic distribution with unit standard deviation
MIN_NODE_COUNT, TRACED_NODE_COUNT, MAX_NODE_COUNT = 5, 8, 24
# XLA stops fusing at about 4,000 instructions, and then stores every intermediate, at 30 times the cost. Each player
# takes about 130 instructions and each node about 100, so larger problems are solved in stages, a few frames at a time.
MAX_FUSED_PLAYERS, MAX_FUSED_NODES = 22, 8
EXCLUDED_POSITION_M = 1e4  # of an absent or offside player
_MAX_PRODUCT = 1e18  # beyond it the survival function is 0, and float32 would soon overflow
_CPU_BATCH_CELLS, _ACCELERATOR_BATCH_CELLS = 2_000, 1_000_000  # where a [player, cell] array must be stored


class ControlInputs(NamedTuple):
    """Frames and parameters in the solver's units. `...` is the frames' leading axes, or nothing.

    The unit of length is the distance that a player runs in `16 s` seconds, as `_compute_arrival` requires.
    """

    start: Float[Array, "... player 2"]  # each position after the reaction time
    attacker: Float[Array, "... player"]  # 1 for an attacker who is present and onside
    defender: Float[Array, "... player"]  # 1 for an outfield defender who is present
    keeper: Float[Array, "... player"]  # 1 for the defending goalkeeper
    x: Float[Array, "... cell"]
    y: Float[Array, "... cell"]
    ball: Float[Array, "... 2"]
    speed_ratio: Float[Array, "... 1"]  # a player's speed divided by the ball's; 0 if the ball is unknown
    reaction: Float[Array, ""]
    exponent: Float[Array, ""]  # lambda s
    keeper_factor: Float[Array, ""]  # on the goalkeeper's exponent

    def compute_squared_distance(self, origin: Float[Array, "... 2"]) -> Float[Array, "... cell"]:
        """Return each cell's squared distance from `origin`, which is never exactly 0."""
        return (self.x - origin[..., :1]) ** 2 + ((self.y - origin[..., 1:]) ** 2 + 1e-9)

    def compute_reach(self) -> Float[Array, "... cell"]:
        """Return the distance that a player runs before the ball arrives; negative during the reaction time."""
        return jnp.sqrt(self.compute_squared_distance(self.ball)) * self.speed_ratio - self.reaction

    def compute_rates(self) -> Float[Array, "... player"]:
        """Return each player's control rate, as a multiple of an outfield player's."""
        return self.attacker + self.defender + self.keeper_factor * self.keeper

    def has_players(self) -> Bool[Array, "... 1"]:
        return (self.attacker + self.defender + self.keeper > 0).any(-1, keepdims=True)


def get_node_count(parameters: ControlParameters) -> int:
    """Return enough quadrature nodes for an error under 0.002. A smaller `lambda s` needs more."""
    values = parameters.arrival_sigma_s, parameters.control_rate_hz, parameters.goalkeeper_factor
    if is_traced(values):
        return TRACED_NODE_COUNT
    sigma_s, rate_hz, keeper_factor = map(float, values)
    min_exponent = SCALE_PER_SIGMA * sigma_s * rate_hz * min(keeper_factor, 1)
    return min(max(math.ceil(3 / min_exponent + 1.4), MIN_NODE_COUNT), MAX_NODE_COUNT)


def build_inputs(points: Float[AnyArray, "... cell 2"], frame: Frame, parameters: ControlParameters) -> ControlInputs:
    """Convert a broadcast `frame` to the solver's units. `points` has the frame's leading axes, or none."""
    positions, velocities, ball, attacking, goalkeeper = map(jnp.asarray, frame[:5])
    parameters = ControlParameters._make(jnp.asarray(value, jnp.float32) for value in parameters)
    offside_x = compute_offside_line(positions, ball, ~attacking, goalkeeper)[..., None] + parameters.offside_margin_m
    is_active = jnp.isfinite(positions).all(-1) & ~(attacking & (positions[..., 0] > offside_x))
    start = jnp.where(is_active[..., None], positions, EXCLUDED_POSITION_M)
    start += parameters.reaction_s * jnp.where(jnp.isfinite(velocities), velocities, 0)
    is_keeper = goalkeeper & ~attacking & is_active
    is_keeper &= jnp.arange(is_keeper.shape[-1]) == is_keeper.argmax(-1, keepdims=True)
    has_ball = jnp.isfinite(ball).all(-1, keepdims=True)
    scale_s = parameters.arrival_sigma_s * SCALE_PER_SIGMA
    units_per_m = 1 / (16 * scale_s * parameters.player_speed_m_s)
    points = jnp.asarray(points, jnp.float32) * units_per_m
    return ControlInputs(
        start=start * units_per_m,
        attacker=(is_active & attacking).astype(jnp.float32),
        defender=(is_active & ~attacking & ~is_keeper).astype(jnp.float32),
        keeper=is_keeper.astype(jnp.float32),
        x=points[..., 0],
        y=points[..., 1],
        ball=jnp.where(has_ball, ball, 0) * units_per_m,
        speed_ratio=has_ball * (parameters.player_speed_m_s / parameters.ball_speed_m_s),
        reaction=jnp.asarray(parameters.reaction_s / (16 * scale_s)),
        exponent=jnp.asarray(scale_s * parameters.control_rate_hz),
        keeper_factor=jnp.asarray(parameters.goalkeeper_factor),
    )


def _allow_fusion(value: Array) -> Array:
    """Return `value` as the result of an addition, which XLA fuses into its consumers and does not materialise."""
    return value + 1e-30


def _reduce_minimum(values: Iterable[Array]) -> Array:
    """Return the elementwise minimum, without the NaN propagation that makes `jnp.minimum` slow."""
    return functools.reduce(lambda a, b: jnp.where(a < b, a, b), values)


@jax.custom_jvp
def _approximate_log(x: Array) -> Array:
    """Return log(x) for x >= 1, to within 0.0001: the float's bit pattern, plus a polynomial in its mantissa."""
    bits = jax.lax.bitcast_convert_type(x, jnp.int32) - (127 << 23)
    m = (bits & (2**23 - 1)).astype(jnp.float32) * 2**-23
    return bits.astype(jnp.float32) * (math.log(2) * 2**-23) + m * (1 - m) * (0.30365 + m * (-0.16406 + m * 0.05566))


_approximate_log.defjvps(lambda tangent, _, x: tangent / x)


def _compute_normalization(inputs: ControlInputs, squared_distances: Iterable[Array]) -> tuple[Array, Array]:
    """Return the `offset` and `floor` with which `_compute_arrival` is near 1 for the nearest player at any range."""
    reach = inputs.compute_reach()
    offset = jnp.maximum(jnp.sqrt(_reduce_minimum(squared_distances)), reach)
    return offset, jnp.exp(16 * (reach - offset))


def _compute_arrival(distance: Array, offset: Array, floor: Array) -> Array:
    """Return the arrival probability `b_j / floor`. Control is invariant to a factor that all players share.

    `exp(16 z)` is a Taylor polynomial squared four times, which costs half of `exp` and is accurate for the players
    who are near enough to matter.
    """
    z = distance - offset
    z = jnp.where(z > -1.5, z, -1.5)
    z = jnp.where(z < 3, z, 3)
    return 1 / (floor + (1 + z * (1 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24))))) ** 16)


def _compute_quadrature(inputs: ControlInputs, node_count: int) -> tuple[Array, Array]:
    """Return each node's `w` times the sum of the arrival probabilities, and its weight."""
    points, weights = np.polynomial.legendre.leggauss(node_count)
    log_survival = np.log((1 - points) / 2).astype(np.float32)
    power = 2 / jnp.clip(inputs.exponent * jnp.minimum(inputs.keeper_factor, 1), 2 / 7, 1)
    stretch = jnp.exp(-power * log_survival)
    nodes = (stretch - 1) * (3.2 / jnp.maximum(inputs.exponent, 1))
    return nodes, stretch * (weights * 2 / (1 - points)).astype(np.float32)


def _expand_polynomials(
    inputs: ControlInputs, arrivals: Sequence[Array], node_count: int, is_sorted: bool = False
) -> list[list[Array]]:
    """Return the coefficients of `w`, `w^2`, ... in `prod (1 + b_j w)`, for the attackers and the outfield defenders.

    One pass over the players then serves every node. The more nodes, the larger their `w`, and the more degrees matter.
    """
    max_degree = min(node_count, 6 if node_count <= MAX_FUSED_NODES else 11)
    polynomials: list[list[Array]] = [[], []]
    for player, arrival in enumerate(arrivals):
        for team in [player // TEAM_SIZE] if is_sorted else [0, 1]:
            terms, factor = polynomials[team], arrival * (inputs.attacker, inputs.defender)[team][..., player, None]
            shifted = [factor, *(factor * term for term in terms)][:max_degree]
            terms[:] = [old + new for old, new in zip(terms, shifted, strict=False)] + shifted[len(terms) :]
    return polynomials


def _compute_keeper_arrival(inputs: ControlInputs, offset: Array, floor: Array) -> Float[Array, "... cell"]:
    start = jnp.take_along_axis(inputs.start, inputs.keeper.argmax(-1)[..., None, None], -2, mode="clip")[..., 0, :]
    arrival = _compute_arrival(jnp.sqrt(inputs.compute_squared_distance(start)), offset, floor)
    return arrival * (inputs.keeper > 0).any(-1, keepdims=True)


def _evaluate_polynomial(terms: Sequence[Array], w: Array) -> tuple[Array, Array]:
    """Return `1 + terms[0] w + terms[1] w^2 + ...` and its derivative, by Horner's rule."""
    lower_terms: list[ArrayLike] = [*terms[-2::-1], 1.0]
    value, derivative = terms[-1] * w + lower_terms[0], terms[-1]
    for term in lower_terms[1:]:
        value, derivative = value * w + term, derivative * w + value
    return value, derivative


def _compute_integrands(
    inputs: ControlInputs, polynomials: list[list[Array]], keeper_arrival: Array, w: Array, weight: Array
) -> list[Array]:
    """Return the attack's and the defence's hazard times survival at a node, up to a factor that all nodes share."""
    (attack, attack_derivative), (defence, defence_derivative) = (_evaluate_polynomial(p, w) for p in polynomials)
    keeper, outfield = 1 + keeper_arrival * w, attack * defence
    log_product = _approximate_log(outfield) + inputs.keeper_factor * _approximate_log(keeper)
    survival = weight * _allow_fusion(jnp.exp(-inputs.exponent * log_product))
    numerators = (
        attack_derivative * defence * keeper,
        defence_derivative * attack * keeper + inputs.keeper_factor * keeper_arrival * outfield,
    )
    is_bounded = outfield * keeper < _MAX_PRODUCT
    denominator = jnp.where(is_bounded, outfield * keeper, 1)
    return [jnp.where(is_bounded, numerator * survival, 0) / denominator for numerator in numerators]


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def solve_team_control(inputs: ControlInputs, node_count: int, is_sorted: bool = False) -> Float[Array, "... cell"]:
    """Return the attack's control. No `[frame, player, cell]` array is stored.

    If `is_sorted`, the first `TEAM_SIZE` columns are the attack's and the rest the defence's, which saves work.
    """
    if inputs.start.shape[-2] <= MAX_FUSED_PLAYERS and node_count <= MAX_FUSED_NODES:
        attack, defence = _integrate_fused(inputs, node_count, is_sorted)
        control = attack / (attack + defence)
    else:
        control = _map_frames(lambda frame: _solve_in_stages(frame, node_count).compute_control(), inputs)
    return jnp.where(inputs.has_players(), control, 0.5)


def _integrate_fused(inputs: ControlInputs, node_count: int, is_sorted: bool) -> list[Array]:
    """Return each team's unnormalised control. The players and the nodes are unrolled into one elementwise loop."""
    squares = [inputs.compute_squared_distance(inputs.start[..., index, :]) for index in range(inputs.start.shape[-2])]
    offset, floor = _compute_normalization(inputs, squares)
    floor = _allow_fusion(floor)
    arrivals = [_allow_fusion(_compute_arrival(jnp.sqrt(square), offset, floor)) for square in squares]
    polynomials = _expand_polynomials(inputs, arrivals, node_count, is_sorted)
    keeper_arrival = _compute_keeper_arrival(inputs, offset, floor)
    unit = _allow_fusion(1 / (polynomials[0][0] + polynomials[1][0] + inputs.keeper_factor * keeper_arrival))
    integrands = [
        _compute_integrands(inputs, polynomials, keeper_arrival, node * unit, weight)
        for node, weight in zip(*_compute_quadrature(inputs, node_count), strict=True)
    ]
    return [functools.reduce(jnp.add, map(_allow_fusion, team)) for team in zip(*integrands, strict=True)]


class _Stages(NamedTuple):
    """The intermediates of one frame's solution."""

    floor: Array  # [cell]
    distance: Array  # [player, cell]
    arrival: Array  # [player, cell]
    keeper_arrival: Array  # [cell]
    polynomials: list[list[Array]]  # in `nodes`
    nodes: Array  # [node, 1]
    w: Array  # [node, cell]
    attack: Array  # [node, cell], the integrand
    defence: Array  # likewise

    def compute_control(self) -> Array:
        return self.attack.sum(0) / jnp.maximum((self.attack + self.defence).sum(0), 1e-9)


def _solve_in_stages(inputs: ControlInputs, node_count: int) -> _Stages:
    """Solve one frame with the players and the nodes as array axes."""
    offset, floor = _compute_normalization(inputs, map(inputs.compute_squared_distance, inputs.start))
    distance = jnp.sqrt(inputs.compute_squared_distance(inputs.start))
    arrival, keeper_arrival = _compute_arrival(distance, offset, floor), _compute_keeper_arrival(inputs, offset, floor)
    polynomials = _expand_polynomials(inputs, list(arrival), node_count)
    # The square root and the divisions make XLA materialise these, and not recompute them for each consumer.
    total = polynomials[0][0] + polynomials[1][0] + inputs.keeper_factor * keeper_arrival
    total = jnp.sqrt(jnp.maximum(total, 1e-3)) ** 2
    polynomials = [[term / total**degree for degree, term in enumerate(terms, 1)] for terms in polynomials]
    nodes, weights = (column[:, None] for column in _compute_quadrature(inputs, node_count))
    attack, defence = _compute_integrands(inputs, polynomials, keeper_arrival / total, nodes, weights)
    return _Stages(floor, distance, arrival, keeper_arrival, polynomials, nodes, nodes / total, attack, defence)


@solve_team_control.defjvp
def _differentiate_team_control(
    node_count: int, is_sorted: bool, primals: tuple[ControlInputs], tangents: tuple[ControlInputs]
) -> tuple[Array, Array]:
    """The backward pass recomputes each frame, which is cheaper than storing `[frame, player, cell]` residuals."""
    compute_tangent = jax.checkpoint(functools.partial(_compute_tangent, node_count=node_count), prevent_cse=False)
    return solve_team_control(*primals, node_count, is_sorted), _map_frames(compute_tangent, *primals, *tangents)


def _sum_fractions(numerators: Sequence[Array], denominators: Sequence[Array]) -> Array:
    """Return the sum of the quotients with half the divisions. Pairing the first with the last avoids overflow."""
    n, d, half = numerators, denominators, len(numerators) // 2
    pairs = [(n[k] * d[~k] + n[~k] * d[k]) / (d[k] * d[~k]) for k in range(half)]
    return functools.reduce(jnp.add, [*pairs, n[half] / d[half]] if len(n) % 2 else pairs)


def _compute_tangent(inputs: ControlInputs, tangents: ControlInputs, node_count: int) -> Float[Array, " cell"]:
    """Return the Jacobian-vector product of one frame's control, by the same quadrature.

    Let `H = lambda s sum_j log(1 + b_j w)` be a team's cumulative hazard. By integration by parts, the tangent of
    control is the sum over nodes of `dH_attack` times the defence's integrand, minus `dH_defence` times the attack's.
    """
    floor, distance, arrival, keeper_arrival, polynomials, nodes, w, attack, defence = _solve_in_stages(
        inputs, node_count
    )
    is_attacker = inputs.attacker[:, None] > 0
    numerators = [jnp.where(is_attacker, defence[k] * w[k], -attack[k] * w[k]) for k in range(len(w))]
    d_arrival = _sum_fractions(numerators, [1 + arrival * row for row in w])
    d_distance = -16 * inputs.exponent * inputs.compute_rates()[:, None] * d_arrival * arrival * (1 - floor * arrival)
    d_half_square = d_distance / distance
    log_attack, log_defence = (_approximate_log(_evaluate_polynomial(terms, nodes)[0]) for terms in polynomials)
    keeper_term = sum(_approximate_log(1 + keeper_arrival * w) * attack)
    d_exponent = sum(log_attack * defence) - sum(log_defence * attack) - inputs.keeper_factor * keeper_term
    d_keeper_factor = -inputs.exponent * keeper_term

    def compute_surrogate(inputs: ControlInputs) -> Array:
        """It has control's derivatives. A squared distance is bilinear, so one matrix product sums over players."""
        players = jnp.stack([*inputs.start.T, (inputs.start**2).sum(-1) / 2, jnp.ones_like(inputs.keeper)])
        x, y, square, constant = jnp.matmul(players, d_half_square, precision="highest")
        distance_term = square - inputs.x * x - inputs.y * y + (inputs.x**2 + inputs.y**2) / 2 * constant
        d_reach = jnp.matmul(jnp.ones_like(inputs.keeper), d_half_square * distance, precision="highest")
        reach_term = d_reach * inputs.compute_reach()
        return distance_term - reach_term + d_exponent * inputs.exponent + d_keeper_factor * inputs.keeper_factor

    return jax.jvp(compute_surrogate, (inputs,), (tangents,))[1] / jnp.maximum(sum(attack + defence), 1e-9)


def solve_player_control(inputs: ControlInputs, node_count: int) -> Float[Array, "... player cell"]:
    """Return each player's probability of controlling the ball at each point."""
    return _map_frames(functools.partial(_solve_players, node_count=node_count), inputs)


def _solve_players(inputs: ControlInputs, node_count: int) -> Float[Array, "player cell"]:
    squares = map(inputs.compute_squared_distance, jax.lax.stop_gradient(inputs.start))
    distance, rates = jnp.sqrt(inputs.compute_squared_distance(inputs.start)), inputs.compute_rates()
    arrival = _compute_arrival(distance, *_compute_normalization(inputs, squares))
    nodes, weights = (column[:, None] for column in _compute_quadrature(inputs, node_count))
    w = nodes / jnp.maximum(sum(rates[:, None] * arrival), 1e-3)
    log_product = sum(rate * _approximate_log(1 + row * w) for rate, row in zip(rates, arrival, strict=True))
    survival = weights * jnp.exp(-inputs.exponent * log_product)
    incidence = rates[:, None] * arrival * sum(survival[k] / (1 + arrival * w[k]) for k in range(node_count))
    return incidence / jnp.maximum(sum(incidence), 1e-9)


def _map_frames(function: Callable[..., Array], *arguments: ControlInputs) -> Array:
    """Apply `function` to each frame. On a CPU the batches are small, so that its intermediates stay in the cache."""
    batch_shape, cell_count = arguments[0].ball.shape[:-1], arguments[0].x.shape[-1]
    unbatched_names = ("reaction", "exponent", "keeper_factor", *(("x", "y") if arguments[0].x.ndim == 1 else ()))
    frame_count = math.prod(batch_shape)

    def flatten_batch(inputs: ControlInputs) -> dict[str, Array]:
        fields = {name: field for name, field in inputs._asdict().items() if name not in unbatched_names}
        return {name: field.reshape(frame_count, *field.shape[len(batch_shape) :]) for name, field in fields.items()}

    def apply(rows: list[dict[str, Array]]) -> Array:
        return function(*(inputs._replace(**row) for inputs, row in zip(arguments, rows, strict=True)))

    size = (_CPU_BATCH_CELLS if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH_CELLS) // max(cell_count, 1)
    results = jax.lax.map(apply, list(map(flatten_batch, arguments)), batch_size=size if size > 1 else None)
    return results.reshape(*batch_shape, *results.shape[1:])
