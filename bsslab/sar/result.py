"""What target extraction returns."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from bsslab.arrays import Array
from bsslab.sar.psf import PSF

if TYPE_CHECKING:
    import pandas

    from bsslab.plotting import Plot

ROWS_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Targets:
    """x = targets + background. The brightest target comes first.

    Attributes
    ----------
    positions : targets × axes, in pixels, in the array's axis order. Pixel i is at position i.
    position_std : their standard errors, from the Fisher information and the local clutter.
    amplitudes : complex: the value that a pixel exactly on each target would get from it.
    snr : per target, |amplitude|² over the local clutter's power, in dB.
    targets : the image of the targets alone; 0 where x was masked or zero-filled.
    background : the rest of x.
    clutter : the local rms of the background, from which the thresholds follow.
    params : every setting, with the reason for each automatic choice under "why".
    warnings : what was left out or went wrong, and what to do about it.
    """

    positions: Array
    position_std: Array
    amplitudes: Array
    snr: Array
    targets: Array
    background: Array
    clutter: Array
    params: dict[str, Any]
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.amplitudes)

    @property
    def psf(self) -> tuple[PSF, ...]:
        """The response that was used, per axis. Pass it as `psf=` for other chips of the scene."""
        return tuple(PSF(**fields) for fields in self.params["psf"])

    def table(self) -> "pandas.DataFrame":
        """A row per target. Positions are in pixels, and the phase is in radians."""
        import pandas

        names = ["row", "column"] if self.targets.ndim == 2 else ["position"]
        columns = dict(zip(names, self.positions.T, strict=True))
        columns |= {
            f"{name}_std": std for name, std in zip(names, self.position_std.T, strict=True)
        }
        columns |= {"amplitude": np.abs(self.amplitudes), "phase": np.angle(self.amplitudes)}
        return pandas.DataFrame(columns | {"snr_db": self.snr})

    def to_csv(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        from bsslab.storage import atomic_write

        with atomic_write(path, overwrite) as temporary:
            self.table().to_csv(temporary, index=False)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write everything to one file, which `bsslab.load` reads."""
        from bsslab import storage

        storage.save(self, path, overwrite=overwrite)

    def plot(self) -> "Plot":
        """The input with the targets marked, the targets alone, and the background."""
        from bsslab.sar.figures import targets_figure

        return targets_figure(self)

    def __repr__(self) -> str:
        table = self.table().to_string(max_rows=ROWS_SHOWN, float_format="{:.6g}".format)
        return "\n".join([self._summary(), table] if len(self) else [self._summary()])

    def _repr_html_(self) -> str:
        from bsslab.plotting import summary_html

        table = self.table().to_html(max_rows=ROWS_SHOWN) if len(self) else ""
        shown = "The targets and the background"
        return summary_html(self._summary(), self.params["why"], self.plot(), shown) + table

    def _summary(self) -> str:
        headline = (
            f"{len(self)} target{'s' * (len(self) != 1)} in data of shape {self.targets.shape}, "
            f"by {self.params['method']}, above {self.params['kappa']:.2f} times the clutter's rms"
        )
        return "\n".join([headline, *self.warnings])
