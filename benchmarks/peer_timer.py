"""Time one adapter, in the peers' own environment, and print the seconds. peers.py runs this.

    python peer_timer.py ADAPTER ARRAYS.npz

ARRAYS holds ``image<n>`` with ``landmarks<n>`` or ``labels<n>``, and any number of ``test<n>``.
With tests, the answer is the median time of `locate`; without, it is the time of `fit`.
"""

import importlib
import sys
import time

import numpy as np


def main() -> None:
    adapter, arrays = importlib.import_module(sys.argv[1]), np.load(sys.argv[2])
    images, tests, landmarks, labels = (
        [arrays[key] for key in arrays if key.startswith(kind)]
        for kind in ("image", "test", "landmarks", "labels")
    )
    start = time.perf_counter()
    model = adapter.fit(images, **{"landmarks": landmarks} if landmarks else {"labels": labels})
    fitting, locating = time.perf_counter() - start, []
    for image in tests:
        start = time.perf_counter()
        model.locate(image, seed=0)
        locating.append(time.perf_counter() - start)
    print(np.median(locating) if tests else fitting)


if __name__ == "__main__":
    main()
