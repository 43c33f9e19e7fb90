"""Compare the parts of method="pizer" on labelled images.

    python benchmarks/regions.py DATA [SET ...] [-n 25] [--limit CASES] [--check]

Each set is a folder of DATA, as labelled_sets.py describes. The figure that is checked is the mean
Dice of locate(image).labels(). For the table, every choice of parts starts from the same pose
search, and its mode's outlines are filled.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
from labelled_sets import read_cases

import napari_scaletemplate as st
from napari_scaletemplate.evidence.correlation import learn_correlation
from napari_scaletemplate.evidence.histograms import learn_histograms
from napari_scaletemplate.evidence.profiles import learn_profiles
from napari_scaletemplate.geometry.mesh import self_intersects
from napari_scaletemplate.geometry.pyramid import Pyramid
from napari_scaletemplate.geometry.view import View
from napari_scaletemplate.inference.target import Target, walker_for
from napari_scaletemplate.model.method import Recipe
from napari_scaletemplate.priors.medial_learning import learn_medial
from napari_scaletemplate.template.outlines import fill_outlines, outline_cells

EVIDENCE = {
    "histograms": learn_histograms,
    "histograms, no sections": partial(learn_histograms, levels=2),
    "profiles": learn_profiles,
    "correlation": learn_correlation,
}
LEVELS = (1, 3)
LEAST_DICE = {"chest": 0.93, "hippocampus": 0.80}
DRAWS, LEAST_VALID = 400, 0.95


def dice(found, truth):
    return np.mean([overlap for overlap, _ in st.compare_labels(found, truth).values()])


def fit_every_part(images, labels):
    """A model, and each prior and kind of evidence learned from the same aligned examples."""
    seen = []

    def learn(examples):
        seen.append(examples)
        return learn_medial(examples)

    model = st.fit(images, labels=labels, method="pizer", prior=Recipe(learn, needs_outlines=True))
    everything = range(len(images))
    priors = {levels: learn_medial(seen[0], levels)(everything) for levels in LEVELS}
    return model, priors, {name: learn(seen[0])(everything) for name, learn in EVIDENCE.items()}


def score_image(model, priors, evidence, image, truth):
    template, pyramid = model.template, Pyramid(st.Image(image))
    free = np.full(template.points.shape, np.nan)
    matches = model.calibration.good_match, model.calibration.fair_match
    placement = model.locator.search.find(pyramid, *matches)
    view, start = View(pyramid, placement.pose), np.c_[placement.points, template.scales]

    def filled(nodes):
        return fill_outlines(template, view.to_indices(nodes[:, :-1]), truth.shape)

    scores = {
        "locate": dice(model.locate(image).labels(), truth),
        "start": dice(filled(start), truth),
    }
    for name, part in evidence.items():
        for levels, prior in priors.items():
            target = Target(view, prior, (), (part.bind(view),), free, np.zeros(len(free), bool))
            nodes = walker_for(prior, target, start, np.random.default_rng(0)).settle()
            scores[name, levels] = dice(filled(nodes), truth)
    return scores


def share_valid(model):
    """The share of the prior's draws in which no outline crosses itself."""
    outlines = [outline_cells(model.template, outline) for outline in model.template.outlines]
    shapes = model.prior.draw(DRAWS, np.random.default_rng(0))
    return np.mean([not any(self_intersects(s, cells) for cells in outlines) for s in shapes])


def report(folder, count, limit):
    """Print one set's table, and return whether it meets its figures."""
    cases = read_cases(folder, count, limit)
    parts = fit_every_part(cases.images, cases.truths)
    rows = [score_image(*parts, *case) for case in zip(cases.tests, cases.test_truths, strict=True)]
    mean = {key: np.mean([row[key] for row in rows]) for key in rows[0]}
    valid = share_valid(parts[0])
    print(f"\n{folder.name}: {len(cases.images)} examples, {len(rows)} test images")
    print(f"{'locate':26}{mean['locate']:.3f}")
    print(f"{'start':26}{mean['start']:.3f}\n{'':26}one level  three levels")
    for name in EVIDENCE:
        print(f"{name:26}{mean[name, 1]:<11.3f}{mean[name, 3]:.3f}")
    print(f"draws free of self-intersection: {valid:.1%} of {DRAWS}", flush=True)
    return valid >= LEAST_VALID and mean["locate"] >= LEAST_DICE.get(folder.name, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=list(LEAST_DICE))
    parser.add_argument("-n", type=int, default=25, help="the number of examples")
    parser.add_argument("--limit", type=int, help="score only this many test images")
    parser.add_argument("--check", action="store_true", help="exit 1 if a figure is missed")
    args = parser.parse_args()
    met = [report(args.data / name, args.n, args.limit) for name in args.sets]
    sys.exit(args.check and not all(met))


if __name__ == "__main__":
    main()
