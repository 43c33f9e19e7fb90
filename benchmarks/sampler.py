"""Compare the Metropolis-Hastings chains with emcee on one posterior: the bundled ventricles.

Both run on one thread, share the compiled density and the estimator of effective sample size, and
have compiled before they are timed. emcee is favoured: it starts from our draws, so it needs no
burn-in, while ours is timed from its start.
"""

import argparse
import sys
import time

import emcee
import numba
import numpy as np

import napari_scaletemplate as st
from napari_scaletemplate.compute import serial, serial_blas
from napari_scaletemplate.evidence.base import node_score
from napari_scaletemplate.inference.diagnostics import effective_size, r_hat
from napari_scaletemplate.inference.metropolis import Metropolis
from napari_scaletemplate.inference.target import Target
from napari_scaletemplate.priors.cliques import clique_energies

LEAST_RATIO, MOST_R_HAT = 20.0, 1.05


@numba.njit(fastmath={"contract", "afn", "reassoc", "arcp"})
def log_densities(flat, cliques, table, low, high):
    """The posterior over positions and log scales, for each row of `flat`."""
    nodes, energies = np.zeros((len(low), 4)), np.empty(len(cliques.kind))
    rotations, out = np.eye(3).reshape(1, 3, 3), np.empty(len(flat))
    for walker in range(len(flat)):
        total = 0.0
        for k in range(len(nodes)):
            y, x, log_scale = flat[walker, 3 * k], flat[walker, 3 * k + 1], flat[walker, 3 * k + 2]
            nodes[k, 1], nodes[k, 2], nodes[k, 3] = y, x, np.exp(log_scale)
            for axis in range(3):
                if not low[k, axis] <= nodes[k, axis + 1] <= high[k, axis]:
                    total = -np.inf
            # The invariant measure, dx ds / s^3, is dx d(log s) / s^2.
            total += node_score(table, k, 0.0, y, x, nodes[k, 3]) - 2 * log_scale
        out[walker] = total - clique_energies(cliques, nodes, rotations, energies)
    return out


def ventricle_posterior():
    """The target on the slice two above the template's, and where to start on it."""
    sample = st.samples.ventricles()
    model = st.fit([sample.image], template=sample.template, method="wilson")
    found = model.locate(sample.neighbours[0])
    tables = (model.evidence[0].tabulate(found.view, found.nodes),)
    pins, hidden = np.full(found.points.shape, np.nan), np.zeros(len(found.points), bool)
    return Target(found.view, model.prior, tables, (), pins, hidden), found.nodes


def run_ours(target, start, draws):
    began = time.process_time()
    walker = Metropolis(target.prior, target, start, np.random.default_rng(0))
    walker.settle()
    states = walker.advance(draws * walker.chains)
    seconds = time.process_time() - began
    states[..., -1] = np.log(states[..., -1])
    return states.reshape(draws, walker.chains, -1).swapaxes(0, 1), seconds, walker.bounds()


def run_emcee(target, ours, bounds, steps):
    size, thin = ours.shape[-1], 20
    start = np.random.default_rng(0).choice(ours.reshape(-1, size), 2 * size + 2, replace=False)
    arguments = (target.prior.cliques, target.tables[0], *bounds)
    log_densities(start, *arguments)
    sampler = emcee.EnsembleSampler(len(start), size, log_densities, args=arguments, vectorize=True)
    state = emcee.State(start, random_state=np.random.RandomState(0).get_state())
    began = time.process_time()
    sampler.run_mcmc(state, steps // thin, thin_by=thin)
    return sampler.get_chain().swapaxes(0, 1), time.process_time() - began


def report(name, chains, seconds):
    """Print one sampler's row, and return its median effective samples per second."""
    size = np.median(effective_size(chains))
    print(f"{name:8}{seconds:9.1f}{size:12.0f}{size / seconds:12.1f}{r_hat(chains).max():14.3f}")
    return size / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if a target is missed")
    parser.add_argument("--draws", type=int, default=6_000, help="for each of our chains")
    parser.add_argument("--steps", type=int, default=20_000, help="for each of emcee's walkers")
    options = parser.parse_args()

    target, start = ventricle_posterior()
    with serial(), serial_blas():
        ours, our_seconds, bounds = run_ours(target, start, options.draws)
        theirs, their_seconds = run_emcee(target, ours, bounds, options.steps)
    print(f"{len(start)} nodes, {start.size} coordinates")
    print(f"{'':8}{'seconds':>9}{'median ESS':>12}{'per second':>12}{'worst R-hat':>14}")
    ratio = report("ours", ours, our_seconds) / report("emcee", theirs, their_seconds)
    gap = np.abs(ours.mean((0, 1)) - theirs.mean((0, 1))) / ours.std((0, 1))
    print(f"their means differ by a median of {np.median(gap):.2f} standard deviations")
    print(f"ours gives {ratio:.1f} times the effective samples per second (target {LEAST_RATIO:g})")
    met = ratio >= LEAST_RATIO and r_hat(ours).max() < MOST_R_HAT
    sys.exit(int(options.check and not met))


if __name__ == "__main__":
    main()
