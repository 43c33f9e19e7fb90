import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "thesis.py"


def test_the_example_draws_its_figures_and_bears_the_manual_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["thesis.py", str(tmp_path), "--draws=120", "--slices=1"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert {path.name for path in tmp_path.iterdir()} == {"pair-priors.png", "ventricles.png"}
    rows = dict(line.split(": ") for line in capsys.readouterr().out.splitlines()[-6:])
    dice = {name: float(values.split()[1]) for name, values in rows.items()}
    assert dice["v2, 5"] > 0.85
    assert dice["v2, 5"] > dice["v1-gamma, 5"] > dice["v1-gamma, 1"]
