"""Remake the shipped weights, from the simulator alone: python -m bsslab.learned FOLDER."""

import argparse
from pathlib import Path

from bsslab.learned import train
from bsslab.learned.study import training_spectra
from bsslab.storage import check_destination

STEPS = {"lista": 600, "lista_cp": 600, "lpalm": 2000, "dnmf": 300, "lgmca": 400}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bsslab.learned", description=__doc__)
    parser.add_argument("folder", type=Path, help="the shipped ones are in bsslab/learned/weights")
    parser.add_argument("--models", nargs="+", choices=list(STEPS), default=list(STEPS))
    parser.add_argument("--overwrite", action="store_true")
    options = parser.parse_args()
    paths = {name: options.folder / f"{name}.safetensors" for name in options.models}
    try:
        for path in paths.values():
            check_destination(path, options.overwrite)
    except OSError as error:
        parser.error(str(error).replace("overwrite=True", "--overwrite"))
    for name, path in paths.items():
        model = train(training_spectra(), name, steps=STEPS[name])
        if model.info["step"] < STEPS[name]:
            parser.exit(130, f"Interrupted: {path} was not written.\n")
        model.save(path, overwrite=options.overwrite)


if __name__ == "__main__":
    main()
