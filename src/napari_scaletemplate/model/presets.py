"""The methods, priors and kinds of evidence that `fit` knows by name."""

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType

from .method import Method, Recipe

METHODS = ("learned", "wilson", "pizer")


def preset(name: str) -> ModuleType:
    """Import a method's module, which also registers its stored parts and its moves."""
    if name not in METHODS:
        raise ValueError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return importlib.import_module(f".{name}", __package__)


def load_presets(enough: Callable[[], bool]) -> None:
    """Import methods until `enough` of them are registered; the later ones are slow to import."""
    for method in METHODS:
        if not enough():
            preset(method)


def method_named(name: str) -> Method:
    return preset(name).METHOD


def recipe_for(kind: str, choice: str | Recipe) -> Recipe:
    """The recipe for a `kind` of part, "prior" or "evidence"."""
    if isinstance(choice, Recipe):
        return choice
    known: list[str] = []
    for method in METHODS:
        recipes = getattr(preset(method), "PRIORS" if kind == "prior" else "EVIDENCE")
        if choice in recipes:
            return recipes[choice]
        known += recipes
    raise ValueError(f"unknown {kind} {choice!r}; choose from {', '.join(known)}")


def evidence_recipes(choice: str | Recipe | Sequence[str | Recipe]) -> list[Recipe]:
    if isinstance(choice, str):
        choice = choice.split("+")
    return [recipe_for("evidence", c) for c in ([choice] if isinstance(choice, Recipe) else choice)]
