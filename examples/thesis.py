"""Repeat the experiments of Wilson's thesis on the bundled brain, and draw their figures.

    python examples/thesis.py FOLDER

The settings are the thesis's where it gives them: Lebesgue measure, its truncated proposal, a
start from image moments, and one power for all nodes, with no discount and no occlusion.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

import napari_scaletemplate as st
from napari_scaletemplate.geometry.pose import fit_pose
from napari_scaletemplate.geometry.pyramid import Pyramid
from napari_scaletemplate.geometry.view import View
from napari_scaletemplate.inference.diagnostics import r_hat
from napari_scaletemplate.inference.draws import sample_prior
from napari_scaletemplate.inference.metropolis import Metropolis
from napari_scaletemplate.inference.moments import moment_pose
from napari_scaletemplate.inference.target import Target
from napari_scaletemplate.model.wilson import graph_prior, invariants
from napari_scaletemplate.priors.graph import GraphPrior
from napari_scaletemplate.template.outlines import fill_outlines

POTENTIALS = {"v2": "V2", "v1-gamma": "V1 + inverse gamma"}
POWERS = (1, 5, 10)
STIFFNESS = 4.0
MOVES = ("wilson", "shift", "swell", "zoom", "turn")


def pair_priors(draws: int) -> Figure:
    """Where the second of two nodes goes when the first is fixed (Figures 5.3 to 5.6)."""
    nodes = st.Node("fixed", (0, 0), 1), st.Node("free", (0, 1), 1)
    pair = st.Template(nodes, (st.Edge("fixed", "free"),))
    figure = Figure((9, 5.6), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey="row")
    for (above, side), name in zip(grid.T, ("v1", "v2", "v3"), strict=True):
        prior = GraphPrior(pair, name, stiffness=50, measure="lebesgue")
        y, x, scale = sample_prior(prior, draws, np.random.default_rng(0), ["fixed"])[:, 1].T
        print(f"{name}: deviation of y {y.std():.2f}, x {x.std():.2f}, scale {scale.std():.2f}")
        for axes, height, level in (above, y, 0), (side, scale, 1):
            axes.plot(x, height, ".", markersize=2, alpha=0.4)
            axes.plot([0, 1], [level, level], "o-", color="black", markersize=4)
            axes.set_aspect("equal")
        above.set(title=name.upper(), xlim=(-2, 2), ylim=(-1.7, 1.7))
        side.set(xlabel="x", ylim=(0, 3.4))
    grid[0, 0].set_ylabel("y")
    grid[1, 0].set_ylabel("scale")
    return figure


def sample_posterior(model: st.Model, drawn_on: st.Image, image: st.Image, draws: int):
    """The best nodes and ``(chains, draws, K, 2)`` samples, as array indices of `image`."""
    to_drawing = fit_pose(model.template.points, drawn_on.to_world(model.reference.points))
    view, start = View(Pyramid(image), moment_pose(drawn_on, image) @ to_drawing), model.prior.nodes
    tables = (model.evidence[0].tabulate(view, start),)
    pins, hidden = np.full((len(start), 2), np.nan), np.zeros(len(start), bool)
    target = Target(view, model.prior, tables, (), pins, hidden)
    walker = Metropolis(model.prior, target, start, np.random.default_rng(0), MOVES)
    best = walker.settle()
    states = walker.advance(draws).reshape(-1, walker.chains, *start.shape).swapaxes(0, 1)
    return view.to_indices(best[:, :-1]), view.to_indices(states[..., :-1])


def thresholded(image: st.Image, template: st.Template) -> np.ndarray:
    """Pixels near the drawn ventricles that are nearer fluid than tissue in brightness."""
    drawn = fill_outlines(template, template.points, image.shape) > 0
    near, pixels = ndimage.binary_dilation(drawn, iterations=4), np.asarray(image, float)
    return near & (pixels < (np.median(pixels[drawn]) + np.median(pixels[near & ~drawn])) / 2)


def dice(template: st.Template, points: np.ndarray, mask: np.ndarray) -> float:
    found = fill_outlines(template, points, mask.shape) > 0
    return 2 * (found & mask).sum() / (found.sum() + mask.sum())


def ventricles(draws: int, slices: int) -> Figure:
    """The ventricles under two priors and three powers (Figures 6.6 to 6.14)."""
    sample = st.samples.ventricles()
    template, images = replace(sample.template, pairs=()), sample.neighbours[:slices]
    figure = Figure((8, 6.2), layout="constrained")
    grid = figure.subplots(len(POTENTIALS), len(POWERS))
    unfitted = [
        dice(
            template,
            moment_pose(sample.image, image)(template.points),
            thresholded(image, template),
        )
        for image in images
    ]
    print(f"Dice at the start: {np.mean(unfitted):.2f}")
    print("prior, power: Dice of best, of samples; spread of outline, of origin (mm); R-hat")
    for axes, (name, power) in zip(grid.flat, product(POTENTIALS, POWERS), strict=True):
        model = st.fit(
            [sample.image],
            template=template,
            prior=graph_prior(name, STIFFNESS, measure="lebesgue"),
            evidence=invariants(power, discount=False, occlusion=0),
        )
        runs = [sample_posterior(model, sample.image, image, draws) for image in images]
        scores = [score(template, image, *run) for image, run in zip(images, runs, strict=True)]
        print(f"{name}, {power}:", *(f"{value:.2f}" for value in np.mean(scores, axis=0)))
        show(axes, template, images[0], *runs[0])
        axes.set_title(f"{POTENTIALS[name]}, power {power}", fontsize=10)
    return figure


def score(template: st.Template, image: st.Image, best: np.ndarray, samples: np.ndarray):
    mask, spread = thresholded(image, template), np.sqrt(samples.var((0, 1)).sum(-1))
    outline = template.indices([name for outline in template.outlines for name in outline.nodes])
    return (
        dice(template, best, mask),
        np.mean([dice(template, points, mask) for chain in samples for points in chain[::10]]),
        spread[outline].mean(),
        spread[template.names.index("origin")],
        np.median(r_hat(samples)),
    )


def show(axes, template: st.Template, image: st.Image, best: np.ndarray, samples: np.ndarray):
    axes.imshow(image, cmap="gray")
    for outline in template.outlines:
        loop = template.indices(outline.nodes + outline.nodes[:1])
        for points in samples[:, -1]:
            axes.plot(*points[loop].T[::-1], color="deepskyblue", linewidth=0.7)
        axes.plot(*best[loop].T[::-1], color="orange", linewidth=1.5)
    (top, left), (bottom, right) = template.points.min(0) - 15, template.points.max(0) + 15
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the two figures")
    parser.add_argument("--draws", type=int, default=1000, help="samples from each posterior")
    parser.add_argument("--slices", type=int, default=4, choices=range(1, 5))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    pair_priors(2 * options.draws).savefig(options.folder / "pair-priors.png", dpi=90)
    ventricles(options.draws, options.slices).savefig(options.folder / "ventricles.png", dpi=90)


if __name__ == "__main__":
    main()
