"""Whatever befalls a batch, running it again gives the table of an undisturbed one."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress

import numpy as np
import psutil
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.study import workers

COPIES = 2
MAIN = "import sys; from napari_scaletemplate.cli import main; sys.exit(main())"


@pytest.fixture(scope="module")
def many(finished, tmp_path_factory):
    """Enough images for worker processes, and the table that one thread makes of them."""
    images = tmp_path_factory.mktemp("many")
    for copy in range(COPIES):
        shutil.copytree(finished / "images", images / str(copy))
    head, *rows = (finished / "study" / "landmarks.csv").read_text().splitlines(keepends=True)
    return images, head + "".join(f"{copy}/{row}" for copy in range(COPIES) for row in rows)


@pytest.fixture
def start():
    """Starts Python with some arguments, and ends it when the test does."""
    with ExitStack() as stack:

        def run(*arguments, **options):
            command = [sys.executable, *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, text=True, **options))
            stack.callback(process.kill)
            return process

        yield run


@pytest.fixture
def locate(start, finished, many, tmp_path):
    arguments = finished / "phantom.model", many[0], "-o", tmp_path, "--workers", 2
    return lambda **options: start("-c", MAIN, "locate", *arguments, **options)


@pytest.fixture
def finish(finished, many, tmp_path):
    """Runs the batch to its end in this process, and checks the outcome."""

    def run(**options):
        st.locate_images(finished / "phantom.model", many[0], tmp_path, **options)
        assert (tmp_path / "landmarks.csv").read_text() == many[1]
        with closing(sqlite3.connect(tmp_path / "study.sqlite")) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert not list(tmp_path.glob(".*-*")) + list(tmp_path.glob("edited-*"))

    return run


def until(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def located(folder):
    with suppress(FileNotFoundError):
        return sum(entry.found is not None for entry in st.Study(folder).entries())
    return 0


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_killed_at_random_moments(locate, finish, tmp_path):
    rng = np.random.default_rng(0)
    for count in (2, 8):
        process = locate()
        until(lambda count=count: located(tmp_path) >= count)
        time.sleep(rng.uniform(0, 0.1))
        children = psutil.Process(process.pid).children()
        process.kill()
        until(lambda children=children: not any(map(is_running, children)))
    finish(workers=1)


def test_a_lost_worker_is_replaced_and_nothing_listens(locate, many, tmp_path):
    process = locate()
    until(lambda: located(tmp_path) >= 2)
    parent = psutil.Process(process.pid)
    children = parent.children()
    assert not [c for each in (parent, *children) for c in each.net_connections("inet")]
    children[-1].kill()
    assert process.wait() == 0
    assert (tmp_path / "landmarks.csv").read_text() == many[1]


def test_an_image_that_kills_every_worker_is_singled_out(monkeypatch):
    def work(item):
        return os._exit(1) if item == "c" else item.upper()

    monkeypatch.setattr(workers, "FEW_IMAGES", 2)
    results = {}
    workers.on_cores(work, "abc", results.__setitem__, 2)
    assert results == {"a": "A", "b": "B", "c": None}


def test_a_full_disk_is_one_clear_line(locate, finish, finished, tmp_path):
    resource = pytest.importorskip("resource")

    def interrupt(done, total):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        finish(progress=interrupt)
    room = (tmp_path / "study.sqlite").stat().st_size + 16_000
    process = locate(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        stderr=subprocess.PIPE,
    )
    lines = [line for line in process.communicate()[1].splitlines() if "Locating" not in line]
    assert process.returncode == 1
    assert len(lines) == 1 and "study.sqlite" in lines[0]
    assert 0 < located(tmp_path) < 22
    finish(workers=1)


def test_a_second_process_is_turned_away(start, home, study):
    before = (study.folder / "landmarks.csv").read_bytes()
    arguments = home / "phantom.model", home / "images", study.folder

    def intrude(done, total):
        command = "-c", MAIN, "locate", *arguments[:2], "-o", study.folder
        process = start(*command, stderr=subprocess.PIPE)
        assert "another batch is running" in process.communicate()[1]
        assert process.returncode == 1

    st.locate_images(*arguments, progress=intrude)
    assert (study.folder / "landmarks.csv").read_bytes() == before


def test_a_cluster_that_loses_a_worker(start, finish, tmp_path_factory):
    pytest.importorskip("distributed")
    scratch = tmp_path_factory.mktemp("cluster")
    file, quiet = scratch / "scheduler.json", {"stderr": subprocess.DEVNULL, "cwd": scratch}
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    start("-m", "dask", "scheduler", *local, "--port", 0, "--scheduler-file", file, **quiet)
    until(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
    worker = "-m", "dask", "worker", address, *local, "--no-nanny", "--nthreads", 1
    first = start(*worker, **quiet)

    def replace_worker(done, total):
        if done == 3:
            first.kill()
            start(*worker, **quiet)

    finish(scheduler=address, progress=replace_worker)
    assert first.poll() is not None
