from pathlib import Path

import pytest
from builders import write_text

from voxveil.errors import InputError
from voxveil.recipes import plan_experiment, run_recipe
from voxveil.settings import Settings, goal_of
from voxveil.yaml_files import read_mapping

RECIPES = sorted((Path(__file__).parents[1] / "pipelines").glob("*.yaml"))


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.name)
def test_each_shipped_recipe_holds_valid_settings(path):
    recipe = read_mapping(path, "")
    if "matrix" in recipe:
        assert plan_experiment(recipe, path)
    else:
        command = recipe.pop("command")
        assert goal_of(Settings.of(**recipe, goal=command, key="key").method) == command


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("corpos: c\nout: o", "Did you mean 'corpus'"),
        ("corpus: c\nout: o\nmethod: mcadams", "a method of `voxveil sanitize`"),
        ("command: sanitize\ncorpus: c\nout: o\nmethod: enkidu", "of `voxveil protect`"),
        ("corpus: c\nout: o/{date}", "dated releases need one undated `work`"),
        ("corpus: c\nout: o\nwithdrawal: w", "Did you mean 'withdrawals'"),
        ("corpus: c", "protect needs `out`"),
        ("command: sanitize\ncorpus: c\nout: o\nkeywords:", "`keywords` has no value"),
        ("command: protekt", "Did you mean 'protect'"),
        ("corpus: c\nout: o\ngoal: sanitize", "goal"),
        ("corpus: c\nout: o\ngates: {min_stoi: 90}", "gates.min_stoi"),
        ("corpus: c\nwork: w\nmatrix: {strength: [1, 9]}", "strength"),
        ("corpus: c\nwork: w\nmatrix: {noise_level: []}", "a list of values"),
        ("corpus: c\nwork: w\nout: o\nmatrix: {steps: [1]}", "never publishes"),
    ],
)
def test_a_faulty_recipe_is_explained_before_any_work(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run_recipe(write_text(tmp_path / "recipe.yaml", text))
    assert [path.name for path in tmp_path.iterdir()] == ["recipe.yaml"]
