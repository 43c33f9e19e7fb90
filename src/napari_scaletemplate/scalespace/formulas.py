"""Differential invariants of one pixel's scale-normalised derivatives.

Each is written once, for three axes; a 2D image has no slope along z. They are inlined into loops
that must vectorise, so they hold no trigonometry and no float64 constants.
"""

from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from ..compute import kernel

# Those of a 2D image come first. A name spells the axes along which the derivative is taken.
PLANAR_DERIVATIVES = ("value", "y", "x", "yy", "yx", "xx", "yyy", "yyx", "yxx", "xxx")
DERIVATIVES = (*PLANAR_DERIVATIVES, "z", "zz", "zy", "zx", "zzz", "zzy", "zzx", "zyy", "zyx", "zxx")
Jet = namedtuple("Jet", (*DERIVATIVES, "planar"))  # type: ignore[misc]

ZERO, HALF, ONE, TWO, THREE, SIX = np.array([0, 0.5, 1, 2, 3, 6], np.float32)
TINY = np.finfo(np.float32).tiny
# A slope counts as none when it is this small beside the bending, or beside rounding error.
FLAT_SLOPE, ROUNDING = np.array([1e-2, 2e-6], np.float32)
# cos(2/3 arccos(t)) on [0, 1], to float32's precision: the greatest root of a scaled cubic.
_ROOT = np.polynomial.Chebyshev.interpolate(lambda t: np.cos(2 / 3 * np.arccos(t)), 7, (0, 1))
C0, C1, C2, C3, C4, C5, C6, C7 = _ROOT.convert(kind=np.polynomial.Polynomial).coef.astype(
    np.float32
)

inlined = register_jitable(forceinline=True, error_model="numpy", fastmath={"contract", "nsz"})


@cache
def compiled(formula: Callable[[Any], Any], planar: bool) -> Callable[..., None]:
    """A kernel from ``(derivative, pixel)`` to ``(pixel,)`` that reads only the rows it needs."""

    @kernel
    def apply(d: np.ndarray, out: np.ndarray) -> None:
        for i in range(len(out)):
            # fmt: off
            flat = (d[0, i], d[1, i], d[2, i], d[3, i], d[4, i],
                    d[5, i], d[6, i], d[7, i], d[8, i], d[9, i])
            deep = (ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO, ZERO) if planar else (
                    d[10, i], d[11, i], d[12, i], d[13, i], d[14, i],
                    d[15, i], d[16, i], d[17, i], d[18, i], d[19, i])
            # fmt: on
            out[i] = formula(Jet(*flat, *deep, planar))  # type: ignore[call-arg]

    return apply


@inlined
def _trace(j: Any) -> Any:
    return j.zz + j.yy + j.xx


@inlined
def _hessian_times_gradient(j: Any) -> Any:
    return (
        j.zz * j.z + j.zy * j.y + j.zx * j.x,
        j.zy * j.z + j.yy * j.y + j.yx * j.x,
        j.zx * j.z + j.yx * j.y + j.xx * j.x,
    )


@inlined
def _greatest_root(cosine: Any) -> Any:
    """``2 cos(arccos(cosine) / 3)``."""
    t = np.sqrt(min(max(HALF + HALF * cosine, ZERO), ONE))
    return TWO * (C0 + t * (C1 + t * (C2 + t * (C3 + t * (C4 + t * (C5 + t * (C6 + t * C7)))))))


@inlined
def _extreme_eigenvalues(j: Any) -> Any:
    """The least and the greatest eigenvalue of the Hessian."""
    if j.planar:
        mean, gap = HALF * (j.yy + j.xx), HALF * (j.yy - j.xx)
        radius = np.sqrt(gap * gap + j.yx * j.yx)
        return mean - radius, mean + radius
    mean = _trace(j) / THREE
    a, b, c = j.zz - mean, j.yy - mean, j.xx - mean
    radius = np.sqrt(
        (a * a + b * b + c * c + TWO * (j.zy * j.zy + j.zx * j.zx + j.yx * j.yx)) / SIX
    )
    k = ONE / (radius + TINY)
    a, b, c, d, e, f = k * a, k * b, k * c, k * j.yx, k * j.zx, k * j.zy
    cosine = HALF * (a * b * c - a * d * d - b * e * e - c * f * f) + d * e * f
    return mean - radius * _greatest_root(-cosine), mean + radius * _greatest_root(cosine)


@inlined
def _over_slope_cubed(numerator: Any, j: Any) -> Any:
    """Divide by ``|gradient|**3``, kept from zero by local terms that scale with the contrast."""
    noise = ROUNDING * j.value
    squared = boundariness(j) + FLAT_SLOPE * FLAT_SLOPE * flatness(j) + noise * noise
    return numerator / (squared * np.sqrt(squared) + TINY)


@inlined
def boundariness(j: Any) -> Any:
    return j.z * j.z + j.y * j.y + j.x * j.x


@inlined
def flatness(j: Any) -> Any:
    return j.zz * j.zz + j.yy * j.yy + j.xx * j.xx + TWO * (j.zy * j.zy + j.zx * j.zx + j.yx * j.yx)


@inlined
def edge_test(j: Any) -> Any:
    z, y, x = _hessian_times_gradient(j)
    return z * j.z + y * j.y + x * j.x


@inlined
def edge_condition(j: Any) -> Any:
    z = j.z * j.z * (j.zzz * j.z + THREE * (j.zzy * j.y + j.zzx * j.x))
    y = j.y * j.y * (j.yyy * j.y + THREE * (j.zyy * j.z + j.yyx * j.x))
    x = j.x * j.x * (j.xxx * j.x + THREE * (j.zxx * j.z + j.yxx * j.y))
    return z + y + x + SIX * j.zyx * j.z * j.y * j.x


@inlined
def cornerness(j: Any) -> Any:
    return boundariness(j) * _trace(j) - edge_test(j)


@inlined
def gaussian_cornerness(j: Any) -> Any:
    z = j.z * (j.z * (j.yy * j.xx - j.yx * j.yx) + TWO * j.y * (j.zx * j.yx - j.zy * j.xx))
    y = j.y * (j.y * (j.zz * j.xx - j.zx * j.zx) + TWO * j.x * (j.zy * j.zx - j.yx * j.zz))
    x = j.x * (j.x * (j.zz * j.yy - j.zy * j.zy) + TWO * j.z * (j.zy * j.yx - j.zx * j.yy))
    return z + y + x


@inlined
def isophote_curvature(j: Any) -> Any:
    return _over_slope_cubed(cornerness(j), j)


@inlined
def signed_flowline_curvature(j: Any) -> Any:
    _, y, x = _hessian_times_gradient(j)
    return _over_slope_cubed(j.x * y - j.y * x, j)


@inlined
def flowline_curvature(j: Any) -> Any:
    z, y, x = _hessian_times_gradient(j)
    a = _over_slope_cubed(j.x * y - j.y * x, j)
    if j.planar:
        return abs(a)
    b, c = _over_slope_cubed(j.z * x - j.x * z, j), _over_slope_cubed(j.y * z - j.z * y, j)
    return np.sqrt(a * a + b * b + c * c)


@inlined
def least_deviation(j: Any) -> Any:
    return _extreme_eigenvalues(j)[0]


@inlined
def greatest_deviation(j: Any) -> Any:
    return _extreme_eigenvalues(j)[1]


@inlined
def eigen_medialness(j: Any) -> Any:
    least, greatest = _extreme_eigenvalues(j)
    return -least if -least >= greatest else -greatest


@inlined
def sheetness(j: Any) -> Any:
    return -least_deviation(j)


@inlined
def tubeness(j: Any) -> Any:
    return greatest_deviation(j) - _trace(j)
