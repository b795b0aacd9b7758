"""The real foetal ECG, and three real speakers mixed by simulated matrices."""

import numpy as np
import soundfile
from scipy.signal import find_peaks

from benchmarks import peers
from benchmarks.common import arguments, header, row
from bsslab import datasets, separate
from bsslab.arrays import Array
from bsslab.datasets.mixtures import unit_power
from bsslab.metrics import sdr

ECG_RATE = 250


def foetal_source(sources: Array) -> tuple[float, float]:
    """The rate of the most regular fast heartbeat, and the share of its power that repeats."""
    best = (np.nan, 0.0)
    for source in sources - sources.mean(axis=1, keepdims=True):
        source = source * np.sign(np.mean(source**3))
        beats = find_peaks(source, height=source.max() / 2.5, distance=ECG_RATE // 4)[0]
        gaps = np.diff(beats)
        if len(gaps) < 17 or gaps.std() > 0.05 * gaps.mean():
            continue
        cycles = np.array([source[b - 50 : b + 50] for b in beats if 50 <= b < len(source) - 50])
        share = np.mean(cycles.mean(axis=0) ** 2) / np.mean(cycles**2)
        if share > best[1]:
            best = (60 * ECG_RATE / gaps.mean(), share)
    return best


def main() -> None:
    options = arguments(__doc__, seeds=5)
    contenders = {
        "Default": lambda X, n: separate(X).sources,
        "FastICA": lambda X, n: np.linalg.pinv(peers.fastica(X, n)) @ X,
        "Picard": lambda X, n: np.linalg.pinv(peers.picard(X, n)) @ X,
    }
    leads = np.loadtxt(options.data / "foetal_ecg_2500.dat")[:, 1:].T
    header("Foetal ECG", "Rate (bpm)", "Power that repeats (%)")
    for name, method in contenders.items():
        rate, share = foetal_source(method(leads, len(leads)))
        row(name, rate, 100 * share)

    speakers = [soundfile.read(path)[0] for path in sorted(options.data.glob("*.ogg"))]
    sources = unit_power(np.array([voice[: min(map(len, speakers))] for voice in speakers]))
    header("Three speakers in 3 channels: mean SDR (dB)", *contenders)
    for snr in (20, 40, np.inf):
        truths = [
            datasets.mix(sources, datasets.random_mixing(3, 3, 3, seed), snr, seed)
            for seed in options.seeds
        ]
        scores = [[sdr(run(t.X, 3), sources).mean() for t in truths] for run in contenders.values()]
        row(f"SNR {snr} dB" if np.isfinite(snr) else "No noise", *np.median(scores, axis=1))


if __name__ == "__main__":
    main()
