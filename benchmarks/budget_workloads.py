"""Functions of UQTestFuns on boxes, and the Gaussian processes that mulnet is compared with."""

import numpy as np
import pylibkriging
import uqtestfuns
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

# A number after a name is that of its inputs, for a function that takes any.
NAMES = """GramacySine Alemazkoor2D CantileverBeam2D Cheng2D FourBranch Franke1 LimNonPoly McLainS2
    Ishigami GenzContinuous:4 SobolG:4 RSSpeedReducerShaft Friedman6D GenzCornerPeak:6
    GenzOscillatory:6 OTLCircuit Piston Borehole RobotArm WingWeight""".split()  # noqa: SIM905
HELD_OUT_NAMES = """Forrester1D HigdonSine Franke2 Franke4 McLainS4 RSCircularPipeCrack Ackley:3
    DetteCurved DetteExp Rosenbrock:4 GenzGaussian:5 GenzProductPeak:6 SobolLevitan:6
    UndampedOscillator DampedOscillator Dette8D Flood Sulfur LinkletterSine Welch20D""".split()  # noqa: SIM905
QUANTILES = np.array([0.001, 0.999])


def workload(name):
    """The function of an (n, inputs) array, and the lower and upper ends of its box."""
    stem, *inputs = name.split(":")
    function = getattr(uqtestfuns, stem)(*map(int, inputs))
    low, high = np.transpose([own.icdf(QUANTILES) for own in function.prob_input.marginals])
    return function, low, high


def latin_hypercube(inputs, count, seed):
    return qmc.LatinHypercube(inputs, optimization="random-cd", seed=seed).random(count)


def kriging(unit, values):
    """libKriging with RobustGaSP's prior. It returns a function of points in the unit cube."""
    model = pylibkriging.Kriging(values, unit, "matern5_2", "constant", True, "BFGS", "LMP")
    return lambda points: model.predict(points, False, False, False)[0].ravel()


def process(unit, values):
    """scikit-learn's, with a length for each input and a noise level, from three starts."""
    shape = ConstantKernel(1, (1e-2, 1e4)) * RBF(np.ones(unit.shape[1]), (1e-2, 1e3))
    model = GaussianProcessRegressor(
        shape + WhiteKernel(1e-6, (1e-10, 1)),
        normalize_y=True,
        n_restarts_optimizer=2,
        random_state=0,
    )
    return model.fit(unit, values).predict
