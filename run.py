"""Set up whatever is missing, then run the demo, the tests or the checks.

This needs only Python 3.11 or later. Python packages go into .venv beside this file. Where apt
exists, missing system packages are installed too, through sudo if need be.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")

QT_LIBRARIES = [
    "libdbus-1-3",
    "libegl1",
    "libfontconfig1",
    "libgl1",
    "libgl1-mesa-dri",
    "libglib2.0-0",
    "libxcb-cursor0",
    "libxcb-icccm4",
    "libxcb-keysyms1",
    "libxcb-shape0",
    "libxkbcommon-x11-0",
    "libxkbcommon0",
]
CHECKS = [
    "ruff check .",
    "ruff format --check .",
    "mypy src",
    "lint-imports",
    "npe2 validate --imports napari.yaml",
    "mkdocs build --strict",
]


def install_system_packages(packages):
    """Install the Debian packages that are missing, or name them if this user may not."""
    if not shutil.which("apt-get"):
        return
    install = ["apt-get", "install", "--yes", "--no-install-recommends", "--no-upgrade", *packages]
    plan = subprocess.run([*install, "--simulate"], capture_output=True)
    if plan.returncode == 0 and b"\nInst " not in plan.stdout:
        return
    as_root = ["env", "DEBIAN_FRONTEND=noninteractive"]
    if os.geteuid() != 0:
        as_root.insert(0, "sudo")
    print("Installing system packages:", *packages, flush=True)
    if shutil.which(as_root[0]):
        subprocess.run([*as_root, "apt-get", "update"])
        if subprocess.run([*as_root, *install]).returncode == 0:
            return
    print("Going on without them. An administrator can run:", *install, file=sys.stderr)


def install_project(*extras):
    """Install the project into .venv, unless that was done since pyproject.toml last changed."""
    if not shutil.which("pip", path=PROGRAMS):
        if not importlib.util.find_spec("ensurepip"):
            install_system_packages([f"python3.{sys.version_info.minor}-venv"])
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    declared = (ROOT / "pyproject.toml").read_bytes()
    receipt = VENV / f"installed-{'-'.join(extras)}.toml"
    if not receipt.exists() or receipt.read_bytes() != declared:
        run("python", "-m", "pip", "install", "--editable", f".[{','.join(extras)}]")
        receipt.write_bytes(declared)


def run(program, *arguments, folder=ROOT):
    """Run one of .venv's programs, and stop with its status if it fails."""
    print("$", program, *arguments, flush=True)
    environment = {**os.environ, "PATH": os.pathsep.join([str(PROGRAMS), *os.get_exec_path()])}
    status = subprocess.call([PROGRAMS / program, *arguments], cwd=folder, env=environment)
    if status:
        sys.exit(status)


def demo(arguments):
    """find landmarks in the bundled samples; further arguments go to `scaletemplate demo`"""
    if "--no-viewer" not in arguments and (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        install_system_packages(QT_LIBRARIES)
    install_project("qt")
    run("scaletemplate", "demo", *arguments, folder=Path.cwd())


def test(arguments):
    """run the tests; further arguments go to pytest"""
    browser = [] if shutil.which("chromium") else ["chromium"]
    install_system_packages([*QT_LIBRARIES, "xvfb", "xauth", *browser])
    install_project("test")
    run("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal", *arguments)


def check(arguments):
    """check style, types, imports and the plugin manifest, and build the manual into site/"""
    if arguments:
        sys.exit("check takes no arguments")
    install_system_packages(QT_LIBRARIES)
    install_project("test", "lint", "docs")
    for command in CHECKS:
        run(*command.split())


def main():
    if sys.version_info < (3, 11):  # noqa: UP036  (this file may be started by any Python)
        sys.exit(f"Python 3.11 or later is needed, and this is {sys.version.split()[0]}.")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for job in (demo, test, check):
        commands.add_parser(job.__name__, help=job.__doc__).set_defaults(job=job)
    options, arguments = parser.parse_known_args()
    options.job(arguments)


if __name__ == "__main__":
    main()
