"""Train an unrolled network, look inside its layers, and find the data that breaks it."""

from collections.abc import Iterator, Sequence
from html import escape
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import ipywidgets as widgets
import numpy as np

from bsslab.arrays import Array
from bsslab.widgets.controls import choice, seed_box, slider, switch
from bsslab.widgets.lab import Lab, button, call, row
from bsslab.widgets.lpalm_views import PALM_ITERATIONS, NetworkViews, Pass, decibels

if TYPE_CHECKING:
    from bsslab.learned import Model, Training
    from bsslab.plotting import Plot

TOLD = "lista_cp, told A"
NETWORKS = {
    "LISTA": "lista",
    "LISTA-CP, mean A": "lista_cp",
    "LISTA-CP, true A": TOLD,
    "LPALM": "lpalm",
    "LGMCA": "lgmca",
    "DNMF": "dnmf",
}
STEPS = 600


class Frame(NamedTuple):
    run: Pass
    layer: int
    step: int | None  # of the reader's own training


class LPALMLab(Lab):
    hint = (
        "rewind through the layers. Shift the spectra, or choose the maps, until the network "
        "fails. Then tick Train and watch your own learn; untick it to pause. The dotted "
        "line is least squares with the true A."
    )

    model = choice("Network", "lpalm", NETWORKS)
    sources = choice("Sources", "spikes", {"Spikes, as in training": "spikes", "Maps": "maps"})
    seed = seed_box()
    snr = slider("SNR (dB)", 30, 0, 60, 1)
    shift = slider("Shift (bins)", 0, -12, 12, 0.5)
    correlation = slider("Correlation", 0.5, 0, 1, 0.05)
    rewind = slider("Rewind layers", 0, 0, 24, 1)
    weights = choice("Weights", "shipped", {"Shipped": "shipped", "Your own": "own"})
    train = switch("Train", False)

    def __init__(self, **parameters: Any) -> None:
        self._learned = import_module("bsslab.learned")  # without torch, this names the extra
        self._study = import_module("bsslab.learned.study")
        super().__init__(**({"weights": "own"} if parameters.get("train") else {}) | parameters)

    def build(self) -> Sequence[widgets.Widget]:
        self._views, self._verdict = NetworkViews(), widgets.HTML()
        self._trainings: dict[str, Training] = {}
        self._latest: tuple[tuple[object, ...], Pass] | None = None
        self.observe(self._keep_consistent, ["train", "weights"])
        return [*self._views.widgets, row(button("Forget my training", self.forget), self._verdict)]

    def forget(self) -> None:
        """Put your own networks back to their untrained weights."""
        self._trainings = {}
        self.player.refresh()

    def unused(self) -> set[str]:
        return set() if self.sources == "maps" else {"correlation"}

    def frames(self) -> Iterator[Frame]:
        model, scene, rewind = self.model, self._scene(), int(self.rewind)
        training = self._training(_name(model)) if self.weights == "own" else None

        def frame() -> Frame:
            run = self._pass(model, scene, training)
            step = training.step if training else None
            return Frame(run, max(1, len(run.errors) - rewind), step)

        last = frame()
        if training and self.train and training.progress < 1:
            yield last
            yield from (frame() for _ in training)
        else:
            yield from (last._replace(layer=layer + 1) for layer in range(last.layer))

    def draw(self, frame: Frame) -> str:
        run, layer, step = frame
        self._views.show(run, layer)
        result, error = run.results[layer - 1], run.errors[layer - 1]
        self._verdict.value = escape(" ".join(result.warnings))
        trained = "" if step is None else f"Step {step} of {STEPS}. "
        return (
            f"{trained}NMSE(S) {error:.1e} ({decibels(error):.1f} dB), "
            f"layer {layer} of {len(run.errors)}, {result.stop_reason}"
        )

    def code(self) -> str:
        _, layer, step = self.player.frame or (None, 0, None)  # 0 stands for the last layer
        name = _name(self.model)
        model = f"model = learned.pretrained({name!r})"
        if step is not None:
            model = (
                f"training = learned.Training(study.training_spectra(), {name!r}, steps={STEPS})\n"
                f"for _ in zip(range({step}), training):\n    pass\nmodel = training.model"
            )
        told = ", mixing=truth.mixing" * (self.model == TOLD)
        return (
            "import numpy as np\nimport bsslab\nfrom bsslab import learned\n"
            f"from bsslab.learned import study\n\n{model}\n"
            f"truth = {call('study.trial', **self._scene())}\n"
            f"result = list(model.iterate(truth.X{told}))[{layer - 1}]\n"
            "print(10 * np.log10(study.error(result, truth)))"
        )

    def arrays(self) -> dict[str, Array]:
        run, layer, _ = self.player.frame
        mixing, sources = run.factors(layer)
        return {
            "X": run.truth.X,
            "true_mixing": run.truth.mixing,
            "true_sources": run.truth.sources,
            "mixing": mixing,
            "sources": sources,
            "errors": run.errors,
            "thresholds": run.model.thresholds,
            "steps": run.model.steps,
        } | {f"training_{name}": values for name, values in run.model.history.items()}

    def figure(self) -> "Plot":
        from bsslab.learned.figures import layers_figure

        run = self.player.frame.run
        return layers_figure(run.model, run.errors, run.oracle)

    def _scene(self) -> dict[str, Any]:
        correlation = self.correlation if self.sources == "maps" else None
        return {"seed": self.seed, "snr": self.snr, "shift": self.shift, "correlation": correlation}

    def _training(self, name: str) -> "Training":
        trainings = self._trainings  # `forget` may replace it meanwhile
        if name not in trainings:
            spectra = self._study.training_spectra()
            trainings[name] = self._learned.Training(spectra, name, steps=STEPS)
        return trainings[name]

    def _pass(self, menu: str, scene: dict[str, Any], training: "Training | None") -> Pass:
        """The last one is kept: rewinding and most training steps leave it as it is."""
        key = (menu, scene, training, training and len(training.history["step"]))
        if self._latest is None or self._latest[0] != key:
            model: Model = training.model if training else self._learned.pretrained(_name(menu))
            truth = self._study.trial(**scene)
            results = list(model.iterate(truth.X, mixing=truth.mixing if menu == TOLD else None))
            errors = np.array([self._study.error(result, truth) for result in results])
            oracle = self._study.oracle_error(truth)
            palm = self._study.palm_errors(truth, model.family.mean, PALM_ITERATIONS)
            self._latest = key, Pass(truth, model, results, errors, oracle, palm)
        return self._latest[1]

    def _keep_consistent(self, change: Any) -> None:
        if change.name == "train" and self.train:
            self.weights = "own"
        elif self.weights == "shipped":
            self.train = False


def _name(menu: str) -> str:
    return "lista_cp" if menu == TOLD else menu
