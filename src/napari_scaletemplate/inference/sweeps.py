"""The Metropolis-Hastings loop for one chain."""

from typing import NamedTuple

import numpy as np

from ..compute import borrowing, kernel
from ..evidence.base import NodeTable, node_score
from ..priors.cliques import Cliques, clique_energies, clique_energy
from .proposals import Moves, propose_node, propose_whole

TARGET_ACCEPTANCE = 0.3
WHOLE_MOVES_PER_SWEEP = 2
# Now and then a node tries a longer step, which lets it cross to a neighbouring peak.
LEAP_SHARE, LEAP = 0.1, 3.0
LARGEST_STEP = 1e3


class Density(NamedTuple):
    """``exp(power . evidence - stiffness * energy) / product(scale ** volume)``."""

    cliques: Cliques
    power: np.ndarray  # (K,) float64
    stiffness: float
    volume: float


class State(NamedTuple):
    """What a chain carries from one call to the next. Steps go by node, then by whole move."""

    nodes: np.ndarray  # (K, 4)
    rotations: np.ndarray  # (groups, 3, 3)
    steps: np.ndarray  # (K + M,)
    counts: np.ndarray  # (K + M, 2): proposals tried and accepted


@borrowing
def _evidence(tables: tuple[NodeTable, ...], k: int, nodes: np.ndarray) -> float:
    total = 0.0
    for table in tables:
        total += node_score(table, k, nodes[k, 0], nodes[k, 1], nodes[k, 2], nodes[k, 3])
    return total


@borrowing
def _within(moves: Moves, k: int, nodes: np.ndarray) -> bool:
    inside = nodes[k, 3] > 0
    for a in range(4):
        inside &= moves.low[k, a] <= nodes[k, a] <= moves.high[k, a]
    return inside


@borrowing
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@borrowing
def _decide(
    log_ratio: float, slot: int, tuning: float, state: State, rng: np.random.Generator
) -> bool:
    accepted = log_ratio > -rng.standard_exponential()
    state.counts[slot, 0] += 1
    state.counts[slot, 1] += accepted
    if tuning > 0:
        change = np.exp(tuning * (accepted - TARGET_ACCEPTANCE))
        state.steps[slot] = min(state.steps[slot] * change, LARGEST_STEP)
    return accepted


@kernel
def run_chain(
    density: Density,
    tables: tuple[NodeTable, ...],
    moves: Moves,
    state: State,
    thin: int,
    tuning: float,
    rng: np.random.Generator,
    out: np.ndarray,
) -> None:
    """Fill `out`, ``(draws, K, 4)``, with every `thin`-th sweep.

    A positive `tuning` adapts the steps at that rate, which only burn-in may do.
    """
    cliques, power = density.cliques, density.power
    nodes, rotations = state.nodes, state.rotations
    count, terms = len(nodes), len(cliques.kind)
    energies, new_energies = np.empty(terms), np.empty(terms)
    scores, new_scores = np.empty(count), np.empty(count)
    trial, trial_rotations = np.empty(nodes.shape), np.empty(rotations.shape)
    flat, flat_trial, flat_out = nodes.ravel(), trial.ravel(), out.ravel()
    turns, trial_turns = rotations.ravel(), trial_rotations.ravel()
    clique_energies(cliques, nodes, rotations, energies)
    for k in range(count):
        scores[k] = _evidence(tables, k, nodes)

    for sweep in range(len(out) * thin):
        for k in range(count if moves.single >= 0 else 0):
            z, y, x, scale = nodes[k, 0], nodes[k, 1], nodes[k, 2], nodes[k, 3]
            step = state.steps[k] * (LEAP if rng.random() < LEAP_SHARE else 1.0)
            log_ratio, score = propose_node(moves, k, step, nodes, rng), 0.0
            if _within(moves, k, nodes):
                score = _evidence(tables, k, nodes)
                log_ratio += power[k] * (score - scores[k])
                log_ratio += density.volume * np.log(scale / nodes[k, 3])
                for n in range(cliques.starts[k], cliques.starts[k + 1]):
                    c = cliques.touching[n]
                    new_energies[c] = clique_energy(cliques, c, nodes, rotations)
                    log_ratio -= density.stiffness * (new_energies[c] - energies[c])
            else:
                log_ratio = -np.inf
            if _decide(log_ratio, k, tuning, state, rng):
                scores[k] = score
                for n in range(cliques.starts[k], cliques.starts[k + 1]):
                    energies[cliques.touching[n]] = new_energies[cliques.touching[n]]
            else:
                nodes[k, 0], nodes[k, 1], nodes[k, 2], nodes[k, 3] = z, y, x, scale

        for _ in range(WHOLE_MOVES_PER_SWEEP if len(moves.whole) else 0):
            row = int(rng.random() * len(moves.whole))
            _copy(flat, flat_trial)
            _copy(turns, trial_turns)
            step = state.steps[count + row]
            log_ratio = propose_whole(moves, row, step, trial, trial_rotations, rng)
            for k in range(count):
                if not _within(moves, k, trial):
                    log_ratio = -np.inf
                    break
                new_scores[k] = _evidence(tables, k, trial)
                log_ratio += power[k] * (new_scores[k] - scores[k])
                log_ratio += density.volume * np.log(nodes[k, 3] / trial[k, 3])
            else:
                clique_energies(cliques, trial, trial_rotations, new_energies)
                for c in range(terms):
                    log_ratio -= density.stiffness * (new_energies[c] - energies[c])
            # Each of these is tried far less often than a node is, so it must learn faster.
            if _decide(log_ratio, count + row, 3 * tuning, state, rng):
                _copy(flat_trial, flat)
                _copy(trial_turns, turns)
                _copy(new_energies, energies)
                _copy(new_scores, scores)

        if sweep % thin == thin - 1:
            _copy(flat, flat_out[sweep // thin * len(flat) :])
