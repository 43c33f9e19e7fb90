"""Install the package in every supported way, and check that each installation works.

    python scripts/install_matrix.py python3.11 python3.13

Every source is tried with every Qt binding and interpreter, each in a clean environment outside
the checkout. The "lowest" row takes the wheel, the first interpreter and binding, and the oldest
versions that pyproject.toml allows. The git rows install the last commit. This needs uv and git,
and xvfb-run on Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ["wheel", "sdist", "git", "lowest"]
BINDINGS = ["PyQt6", "PySide6"]
UV = [sys.executable, "-m", "uv"]
DISPLAY = ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24"] if sys.platform == "linux" else []


def build(folder):
    """Build the distributions, and return the installer's arguments for each source."""
    subprocess.run([*UV, "build", "--quiet", "--out-dir", folder, ROOT], check=True)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {
        "wheel": [wheel],
        "sdist": [sdist],
        "git": [f"git+{ROOT.as_uri()}"],
        "lowest": [wheel, "--resolution=lowest-direct", "-r", ROOT / "pyproject.toml"],
    }


def failed_step(python, binding, source):
    """Install and try the package; return the name of the step that fails, if one does."""
    with tempfile.TemporaryDirectory() as folder:
        programs = Path(folder, "venv", "Scripts" if os.name == "nt" else "bin")
        environment = {**os.environ, "NAPARI_CONFIG": str(Path(folder, "napari.yaml"))}
        qt = f"napari[{binding.lower()}]"
        steps = {
            "environment": [*UV, "venv", "--python", python, "venv"],
            "install": [*UV, "pip", "install", "--python", "venv", qt, *source],
            "demo": [programs / "scaletemplate", "demo", "--no-viewer"],
            "napari": [*DISPLAY, programs / "python", ROOT / "scripts/probe_plugin.py", binding],
        }
        for name, command in steps.items():
            step = subprocess.run(
                command,
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            if step.returncode:
                sys.stderr.buffer.write(step.stdout)
                return name
    return None


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pythons", nargs="+", help="interpreters: absolute paths, or commands")
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--bindings", nargs="+", choices=BINDINGS, default=BINDINGS)
    options = parser.parse_args()

    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        sources = build(Path(folder))
        print("| Python | Qt | Source | Result |\n|---|---|---|---|", flush=True)
        for python, binding, source in product(options.pythons, options.bindings, options.sources):
            if source == "lowest" and (python, binding) != (
                options.pythons[0],
                options.bindings[0],
            ):
                continue
            version = subprocess.check_output([python, "--version"], text=True).split()[1]
            failed = failed_step(python, binding, sources[source])
            result = f"{failed} failed" if failed else "works"
            print(f"| {version} | {binding} | {source} | {result} |", flush=True)
            failures += bool(failed)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
