"""Bayesian separation by Markov chain Monte Carlo: sources with error bars."""

from bsslab.bayes.api import sample, stages
from bsslab.bayes.posterior import Posterior
from bsslab.bayes.settings import PRIORS

__all__ = ["PRIORS", "Posterior", "sample", "stages"]
