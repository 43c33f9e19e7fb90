"""What share of the large errors a person meets by reviewing the most doubtful landmarks.

    python benchmarks/review.py DATA [--examples 5] [--error 4] [--check]

DATA is a set as labelled_sets.py describes, whose ``set.json`` also gives a ``unit``, and its
amount ``per_pixel``.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from labelled_sets import read_cases

import napari_scaletemplate as st

SHARE, LEAST_CAUGHT = 0.2, 0.6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--examples", type=int, default=5)
    parser.add_argument("--error", type=float, default=4.0, help="a large error, in the set's unit")
    parser.add_argument("--check", action="store_true", help="exit 1 if too few are caught")
    arguments = parser.parse_args()
    data = arguments.data
    about = json.loads((data / "set.json").read_text())
    cases = read_cases(data, arguments.examples)
    model, truth = cases.fit(), dict(zip(cases.test_names, cases.test_truths, strict=True))

    large = set()
    with tempfile.TemporaryDirectory() as folder:
        study = st.locate_images(model, data / "test", folder)
        for cause in study.failures().values():
            sys.exit(cause)
        for record in study.records():
            errors = about["per_pixel"] * np.linalg.norm(record.points - truth[record.name], axis=1)
            large |= {
                (record.name, model.names[k]) for k in np.flatnonzero(errors > arguments.error)
            }
        reviewed = st.Review(study).doubtful_landmarks(SHARE)
    caught = len(large.intersection(reviewed))
    share = caught / len(large) if large else 1.0
    print(
        f"The most doubtful {SHARE:.0%} ({len(reviewed)} landmarks) hold {caught} of the "
        f"{len(large)} errors above {arguments.error:g} {about['unit']}: {share:.0%} "
        f"(goal {LEAST_CAUGHT:.0%})"
    )
    if arguments.check and share < LEAST_CAUGHT:
        sys.exit(1)


if __name__ == "__main__":
    main()
