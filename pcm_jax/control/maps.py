"""Spearman's pitch control: the probability that the attacking team would control a ball played to each location."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arm_jax.core.chunks import is_traced, map_in_chunks, should_chunk
from arm_jax.core.cpu import materialize_arrays
from arm_jax.core.errors import InputError
from arm_jax.core.frames import AnyArray, Frame, broadcast_frame, convert_array, get_batch_shape, validate_arrays
from arm_jax.core.pitch import PITCH_LENGTH, PITCH_WIDTH, TEAM_SIZE
from pcm_jax.control import solver as solver
from pcm_jax.control.parameters import DEFAULTS, GRID, ControlParameters, Number, cell_centres, validate_parameters
from pcm_jax.control.validation import ArrayArgument

CHUNK_FRAMES = 256

FrameArrays = Sequence[AnyArray]  # the first five fields of a `Frame`


def pitch_control(
    positions: ArrayArgument,
    velocities: ArrayArgument,
    ball: ArrayArgument,
    attacking: ArrayArgument,
    goalkeeper: ArrayArgument,
    *,
    grid: tuple[int, int] = GRID,
    pitch_length: Number = PITCH_LENGTH,
    pitch_width: Number = PITCH_WIDTH,
    parameters: ControlParameters = DEFAULTS,
) -> Float[Array, "... row column"]:
    """Return the attacking team's control of each cell of the pitch.

    Args:
        positions: `[..., P, 2]`, in metres from the centre spot, for an attack towards +x. NaN if absent.
        velocities: `[..., P, 2]`, in metres per second.
        ball: `[..., 2]`. At NaN it takes no time to arrive.
        attacking: Boolean, `[P]` or `[..., P]`.
        goalkeeper: Likewise.
        grid: The number of rows, along y, and of columns.
        pitch_length: In metres.
        pitch_width: In metres.
        parameters: The defaults, or those from `load_control`.

    Returns:
        Probabilities, `[..., row, column]`, with row 0 at the lowest y. With nobody present, every cell is 0.5.
    """
    frame = validate_arrays(positions, velocities, ball, attacking, goalkeeper, (pitch_length, pitch_width))
    settings = _validate_grid(grid), _get_node_count(parameters), _pack_scalars(pitch_length, pitch_width, *parameters)
    if should_chunk(get_batch_shape(frame), CHUNK_FRAMES, frame, settings):
        return jax.device_put(_compute_in_chunks(*settings, frame))
    return _compute_team_maps(*settings, frame)


def player_control(
    positions: ArrayArgument,
    velocities: ArrayArgument,
    ball: ArrayArgument,
    attacking: ArrayArgument,
    goalkeeper: ArrayArgument,
    *,
    grid: tuple[int, int] = GRID,
    pitch_length: Number = PITCH_LENGTH,
    pitch_width: Number = PITCH_WIDTH,
    parameters: ControlParameters = DEFAULTS,
) -> Float[Array, "... player row column"]:
    """Return each player's probability of controlling the ball in each cell.

    Args:
        positions: `[..., P, 2]`, in metres from the centre spot, for an attack towards +x. NaN if absent.
        velocities: `[..., P, 2]`, in metres per second.
        ball: `[..., 2]`. At NaN it takes no time to arrive.
        attacking: Boolean, `[P]` or `[..., P]`.
        goalkeeper: Likewise.
        grid: The number of rows, along y, and of columns.
        pitch_length: In metres.
        pitch_width: In metres.
        parameters: The defaults, or those from `load_control`.

    Returns:
        `[..., P, row, column]`. The attackers' probabilities sum to `pitch_control`, and all players' to 1.
    """
    frame = validate_arrays(positions, velocities, ball, attacking, goalkeeper, (pitch_length, pitch_width))
    settings = _validate_grid(grid), _get_node_count(parameters), _pack_scalars(pitch_length, pitch_width, *parameters)
    return _compute_player_maps(*settings, frame)


def control_at(
    points: ArrayArgument,
    positions: ArrayArgument,
    velocities: ArrayArgument,
    ball: ArrayArgument,
    attacking: ArrayArgument,
    goalkeeper: ArrayArgument,
    *,
    parameters: ControlParameters = DEFAULTS,
) -> Float[Array, "... point"]:
    """Return the attack's control at any points: the probability that a pass to each would be completed (Eq. 1).

    Args:
        points: `[..., N, 2]`, in metres from the centre spot. Leading axes broadcast against the frames'.
        positions: `[..., P, 2]`, in metres from the centre spot, for an attack towards +x. NaN if absent.
        velocities: `[..., P, 2]`, in metres per second.
        ball: `[..., 2]`. At NaN it takes no time to arrive.
        attacking: Boolean, `[P]` or `[..., P]`.
        goalkeeper: Likewise.
        parameters: The defaults, or those from `load_control`.

    Returns:
        Probabilities, `[..., N]`. At the cells' centres they are those of `pitch_control`. A point at NaN gives NaN.
    """
    frame, points = validate_arrays(positions, velocities, ball, attacking, goalkeeper), convert_array("points", points)
    try:
        batch_shape = np.broadcast_shapes(points.shape[:-2], get_batch_shape(frame))
    except ValueError:
        batch_shape = None
    if batch_shape is None or points.ndim < 2 or points.shape[-1] != 2:
        raise InputError(f"points has shape {points.shape}; pass [..., N, 2], with the frames' leading axes or none")
    if not is_traced(points) and (np.abs(np.asarray(points)) > 2 * PITCH_LENGTH).any():
        raise InputError("points lie far off the pitch; give metres from the centre spot")
    return _compute_point_control(batch_shape, _get_node_count(parameters), points, parameters, frame)


def compute_control_maps(
    frames: FrameArrays | Frame, parameters: ControlParameters = DEFAULTS, grid: tuple[int, int] = GRID
) -> Float[np.ndarray, "... row column"]:
    """Return `pitch_control` of already validated frames, on the host. Any number of frames shares one compilation."""
    scalars = _pack_scalars(PITCH_LENGTH, PITCH_WIDTH, *parameters)
    return _compute_in_chunks(grid, _get_node_count(parameters), scalars, frames[:5])


def _compute_in_chunks(grid: tuple[int, int], node_count: int, scalars: AnyArray, frame: FrameArrays) -> np.ndarray:
    batch_shape = get_batch_shape(frame)
    if not all(batch_shape):
        return np.zeros((*batch_shape, *grid), np.float32)

    def compute(chunk: FrameArrays) -> Array:
        sorted_chunk = _sort_teams(chunk)
        return _compute_chunk(grid, node_count, scalars, sorted_chunk or chunk, sorted_chunk is not None)

    rows = tuple(broadcast_frame(Frame(*frame), batch_shape)[:5])
    return map_in_chunks(compute, rows, CHUNK_FRAMES, batch_shape).reshape(*batch_shape, *grid)


def _sort_teams(frames: FrameArrays) -> FrameArrays | None:
    """Return concrete frames with `TEAM_SIZE` columns for the attack and then the defence, or None if a team has more.

    The columns of absent players, such as substitutes, then cost nothing.
    """
    positions, velocities, ball, attacking, goalkeeper = frames
    is_present = np.isfinite(positions[..., 0] + positions[..., 1])
    ranks = [(is_present & is_team).cumsum(-1) for is_team in (attacking, ~attacking)]
    if max(rank.max(initial=0) for rank in ranks) > TEAM_SIZE:
        return None
    row, column = np.nonzero(is_present)
    slot = np.where(attacking, ranks[0], TEAM_SIZE + ranks[1])[row, column] - 1
    shape = len(ball), 2 * TEAM_SIZE
    vectors, is_keeper = np.full((2, *shape, 2), np.nan, np.float32), np.zeros(shape, bool)
    for target, source in zip((*vectors, is_keeper), (positions, velocities, goalkeeper), strict=True):
        target[row, slot] = source[row, column]
    return *vectors, ball, np.arange(2 * TEAM_SIZE) < TEAM_SIZE, is_keeper


def _validate_grid(grid: Sequence[int]) -> tuple[int, int]:
    if np.shape(grid) != (2,) or not all(isinstance(size, int | np.integer) and size > 0 for size in grid):
        raise InputError(f"grid={grid} must be the numbers of rows and of columns, as in (32, 50)")
    return int(grid[0]), int(grid[1])


def _get_node_count(parameters: ControlParameters) -> int:
    return solver.get_node_count(validate_parameters(parameters))


def _pack_scalars(*scalars: Number) -> Float[AnyArray, " scalar"]:
    """Return the pitch's size and the parameters as one array, as each argument adds 2% to a single frame's call."""
    return jnp.array(scalars, jnp.float32) if is_traced(scalars) else np.array(scalars, np.float32)


def _build_grid_inputs(grid: tuple[int, int], scalars: AnyArray, frame: FrameArrays) -> solver.ControlInputs:
    length, width, *parameters = scalars
    columns, rows = cell_centres(grid, 1.0, 1.0)
    cells = jnp.stack([np.tile(columns, grid[0]) * length, np.repeat(rows, grid[1]) * width]).T
    frames = broadcast_frame(Frame(*frame), get_batch_shape(frame))
    return solver.build_inputs(cells, frames, ControlParameters(*parameters))


def _compute_flat_maps(
    grid: tuple[int, int], node_count: int, scalars: AnyArray, frame: FrameArrays, is_sorted: bool = False
) -> Array:
    return solver.solve_team_control(_build_grid_inputs(grid, scalars, frame), node_count, is_sorted)


# Twice as fast on a CPU with AVX-512, if the cells are flattened to fill its vectors. Only an outermost `jit` takes
# compiler options, and that of a chunk is always outermost.
_compute_chunk = jax.jit(
    _compute_flat_maps, static_argnums=(0, 1, 4), compiler_options={"xla_cpu_prefer_vector_width": 512}
)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compute_team_maps(grid: tuple[int, int], node_count: int, scalars: AnyArray, frame: FrameArrays) -> Array:
    flat_maps = materialize_arrays(_compute_flat_maps(grid, node_count, scalars, frame))
    return flat_maps.reshape(*get_batch_shape(frame), *grid)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compute_player_maps(grid: tuple[int, int], node_count: int, scalars: AnyArray, frame: FrameArrays) -> Array:
    flat_maps = solver.solve_player_control(_build_grid_inputs(grid, scalars, frame), node_count)
    return flat_maps.reshape(*flat_maps.shape[:-1], *grid)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _compute_point_control(
    batch_shape: tuple[int, ...], node_count: int, points: AnyArray, parameters: ControlParameters, frame: FrameArrays
) -> Array:
    points = jnp.broadcast_to(points, batch_shape + points.shape[-2:])
    is_finite, frames = jnp.isfinite(points).all(-1), broadcast_frame(Frame(*frame), batch_shape)
    inputs = solver.build_inputs(jnp.where(is_finite[..., None], points, 0), frames, parameters)
    return jnp.where(is_finite, solver.solve_team_control(inputs, node_count), jnp.nan)
