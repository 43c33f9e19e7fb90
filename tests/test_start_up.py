"""What a new process imports and compiles."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from napari_scaletemplate.compute import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), len(double.stats.cache_misses))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache by XDG")


def python(*arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


@pytest.fixture
def read_only_script(tmp_path):
    """A file stands where its cache would go, which stops even a user who may write anywhere."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "script.py").write_text(KERNEL)
    return tmp_path / "script.py"


def test_the_package_and_fit_import_only_what_they_need():
    script = "import sys, napari_scaletemplate as st; print(*sys.modules); st.fit; st.load;"
    bare, fitting = python("-c", script + "print(*sys.modules)").stdout.splitlines()
    assert not {"numpy", "numba"} & set(bare.split())
    assert "numba" in fitting.split()
    assert not {"pandas", "napari", "qtpy", "dask", "matplotlib"} & set(fitting.split())


@on_linux
def test_a_read_only_installation_compiles_once(read_only_script, tmp_path):
    runs = [python(read_only_script, XDG_CACHE_HOME=str(tmp_path / "cache")) for _ in range(2)]
    assert [run.stdout for run in runs] == ["42 1\n", "42 0\n"]


@on_linux
def test_with_nowhere_to_write_it_still_runs_and_says_what_to_do(read_only_script):
    run = python(read_only_script, XDG_CACHE_HOME=str(read_only_script))
    assert run.stdout == "42 1\n"
    assert "NUMBA_CACHE_DIR" in run.stderr
