"""The lessons' solutions pass, and blanks and typical wrong answers are told what is wrong."""

import ast
import json
import re
from functools import cache

import numpy as np
import pytest

from bsslab.exercises import EXERCISES, check, hint, judge, ours, race
from bsslab.exercises.feedback import BLANK
from bsslab.lessons import originals, student_copy
from bsslab.widgets import SeparationLab


def exercises_in(notebook):
    """For each exercise, its cell and the imports from which it may draw."""
    cells = [cell for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]
    statements = [node for cell in cells for node in ast.parse("".join(cell["source"])).body]
    imports = "\n".join(
        ast.unparse(node)
        for node in statements
        if re.match(r"import numpy|from (scipy|bsslab.exercises)", ast.unparse(node))
    )
    return {
        tags["grade_id"]: f"{imports}\n{''.join(cell['source'])}"
        for cell in cells
        if (tags := cell["metadata"].get("nbgrader", {})).get("solution")
    }


@cache
def sources(solved):
    texts = (
        path.read_text("utf-8") if solved else student_copy(path) for path in originals()[1:11]
    )
    return {name: source for text in texts for name, source in exercises_in(text).items()}


def answer(name, solved=True, slip=("", "")):
    source, namespace = sources(solved)[name], {}
    assert slip[0] in source
    exec(source.replace(*slip), namespace)
    return namespace[f"my_{name}"]


def test_every_exercise_is_in_a_lesson():
    assert sources(True).keys() == EXERCISES.keys()
    assert len(EXERCISES) >= 30


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes_and_the_blank_fails(name):
    assert judge(name, answer(name)) == (True, "Correct.")
    assert judge(name, answer(name, solved=False)) == (False, BLANK)


@pytest.mark.parametrize("name", EXERCISES)
def test_each_usual_mistake_fails_with_its_own_message(name):
    exercise = EXERCISES[name]
    assert len(exercise.mistakes) >= 2
    assert len(exercise.hints) >= 2
    for message, mistake in exercise.mistakes.items():
        assert judge(name, mistake) == (False, message)


# Slips of the pen in the lessons' own solutions, written apart from the checker's mistakes.
SLIPS = [
    ("snr", "np.log10", "np.log", "base 10"),
    ("criterion", "np.mean", "np.sum", "not their sum"),
    ("whiten", "np.sqrt(variances)", "variances", "square root"),
    ("whiten", "@ centred", "@ X", "mean first"),
    ("haar", "np.sqrt(2)", "2", "loses energy"),
    ("kurtosis", "np.mean(w**2) ** 2", "np.var(w) ** 2", "np.var"),
    ("ge_likelihood", "np.abs(w / alpha)", "(w / alpha)", "np.abs first"),
    ("ge_scale", " ** (1 / beta)", "", "power 1/β"),
    ("rounded_likelihood", ", scale=alpha", "", "scale=alpha"),
    ("log_posterior", "** 2)", "** 2) / 2", "no ½"),
    ("acceptance", "log_g(", "0 * log_g(", "proposal's density"),
    ("scale_update", "len(w) / beta", "len(w)", "adds 1/β"),
    ("r_hat", "2 * len(chains)", "len(chains)", "in half"),
    ("soft", "np.sign(y) * ", "", "sign back"),
    ("soft", "np.maximum", "max", "raised ValueError"),
    ("source_step", "lam / L", "lam", "λ/L"),
    ("mixing_step", "axis=0", "axis=1, keepdims=True", "rows of A"),
    ("pals_step", "np.linalg.pinv(A)", "A.T", "pseudo-inverse"),
    ("mad", "1.48 * ", "", "1.48 is missing"),
    ("mad", "np.median(Y", "np.mean(Y", "Centre on the median"),
    ("gmca_step", "height**2", "height", "Square the height"),
    ("palm_step", "lam / L_S", "lam", "λ/L"),
    ("palm_step", "np.linalg.norm(S, 2) ** 2", "L_S", "Your S is right. Your A differs"),
    ("steals", "np.abs", "", "negative cosine"),
    ("reweight", "np.abs(S)", "S", "Use |S|"),
    ("starlet", "k * gap", "k", "`gap` samples apart"),
    ("apparent_mixing", "A @ T", "A @ T.T", "transposed"),
    ("meet", "[2][0]", "[2][-1]", "furthest"),
    ("to_triangle", "axis=0", "axis=1, keepdims=True", "axis=0"),
    ("positive_soft", "y - lam", "y", "takes λ off"),
    ("project_mixing", "axis=0), 1)", "axis=0), 0)", "stretched"),
    ("spectral_angle", "np.degrees", "", "radians"),
    ("complex_soft", "np.sign(z)", "z / np.abs(z)", "0/0"),
    ("cbp_shift", ".conj()", "", "Conjugate"),
    ("cbp_shift", "np.real", "", "real part"),
    ("clutter_level", " / np.sqrt(np.log(2))", "", "median itself"),
    ("ista_weights", "lam / L", "lam", "λ/L"),
    ("coupled_layer", "W.T", "A.T", "plain ISTA"),
    ("lpalm_layer", "axis=0), 1)", "axis=0), 0)", "stretched"),
    ("correlate", ".conj()", "", "convolution"),
    ("count_sources", "sigma**2", "sigma", "is a variance"),
    ("unexplained", "np.linalg.pinv(A)", "A.T", "Use pinv"),
]


@pytest.mark.parametrize(("name", "right", "wrong", "advice"), SLIPS)
def test_a_slip_is_named(name, right, wrong, advice):
    solved, message = judge(name, answer(name, slip=(right, wrong)))
    assert not solved
    assert advice in message


def in_place(y, lam):
    y[...] = ours.soft(y, lam)
    return y


@pytest.mark.parametrize(
    ("name", "wrong", "advice"),
    [
        ("soft", lambda y, lam: None, "returns nothing"),
        ("soft", lambda y, lam: "zero", "should return numbers"),
        ("soft", lambda y, lam: y[:2], "shape (2,), and should have (8,)"),
        ("soft", lambda y, lam: 2 * ours.soft(y, lam), "is 2 times ours"),
        ("soft", lambda y, lam: -ours.soft(y, lam), "wrong sign"),
        ("soft", lambda y, lam: y / 0, "NaN or infinity"),
        ("soft", lambda y, lam: y[99], 'at: ("soft", lambda y, lam: y[99]'),
        ("soft", in_place, "overwrites the caller's y"),
        ("soft", np.zeros(3), "without calling it"),
        ("palm_step", lambda *given: ours.palm_step(*given)[0], "2 values: A, S"),
        ("palm_step", lambda *given: ours.palm_step(*given)[::-1], "wrong order"),
    ],
)
def test_other_faults_are_described(name, wrong, advice):
    solved, message = judge(name, wrong)
    assert not solved
    assert advice in message


def test_other_right_answers_pass():
    def by_cholesky(X):
        return np.linalg.solve(np.linalg.cholesky(np.cov(X, bias=True)), (X.T - X.mean(axis=1)).T)

    assert judge("whiten", by_cholesky).solved
    assert judge("meet", lambda U, V: -ours.meet(U, V)).solved
    assert judge("soft", lambda y, lam: [v - max(-lam, min(v, lam)) for v in y]).solved
    assert judge("r_hat", answer("r_hat", slip=("axis=1", "axis=1, ddof=1"))).solved


def test_check_raises_only_under_nbgrader(monkeypatch, capsys):
    check("soft", lambda y, lam: y)
    assert capsys.readouterr().out.startswith("✗ soft")
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    check("soft", ours.soft)
    with pytest.raises(AssertionError, match="differs"):
        check("soft", lambda y, lam: y)
    with pytest.raises(ValueError, match=r"no exercise 'sotf'.*soft"):
        check("sotf", ours.soft)


def test_hints_come_one_at_a_time(capsys):
    counts = []
    for _ in range(4):
        hint("mad")
        counts.append(capsys.readouterr().out.count("Hint "))
    assert counts == [1, 2, 3, 3]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("gmca_step", {"right": "gmca"}), ("palm_step", {"right": "palm", "use_mad": False})],
)
def test_a_students_step_keeps_up_with_ours(name, settings, capsys):
    step = answer(name)
    lab = race(step, sources="spikes", **settings)
    yours, kits = (side.criterion[-1] for side in lab.player.frame)
    assert yours > 25
    assert yours == pytest.approx(kits, abs=1)
    exec(lab.code(), {step.__name__: step})
    assert list(map(float, capsys.readouterr().out.split())) == pytest.approx([yours, kits])
    lab.left = "newton"
    assert lab.wait().player.frame[0].current.run.method.label == "Newton"
    lab.close()
    assert "own" not in SeparationLab.left.values


def test_a_wrong_step_loses_the_race():
    lab = race(answer("gmca_step", slip=("height**2", "0")), right="gmca", sources="spikes")
    yours, kits = (side.criterion[-1] for side in lab.player.frame)
    assert yours < kits - 10
    lab.close()


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (lambda A, S: (S, A), "must return A and S"),
        (lambda A, S: (A / 0, S), "diverged"),
        (lambda A, S: A @ A[0, 0], "Your step failed. It raised ValueError"),
    ],
)
def test_a_broken_step_is_explained_in_the_lab(step, advice):
    lab = race(step, sources="spikes")
    with pytest.raises(ValueError, match=advice):
        lab.wait()
    lab.close()


def test_a_blank_step_and_an_unknown_argument(capsys):
    assert race(answer("gmca_step", solved=False)) is None
    assert "Write the step" in capsys.readouterr().out
    with pytest.raises(ValueError, match=r"cannot ask for 'data'.*X, A, S"):
        race(lambda data: None)
