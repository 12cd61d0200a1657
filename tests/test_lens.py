"""The lens study: its physics against lenstronomy, and its evidences by a route of their own."""

from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage, stats

import occamflow
from occamflow.study.functions import load_functions
from occamflow.study.numbers import constants_of
from papers.lens_sources import source_plane
from tests.helpers import ROOT, assert_evidence, log_mean, midpoints

STUDY = ROOT / "config" / "studies" / "lens.yaml"
PHYSICS = load_functions(STUDY.with_suffix(".py"))
X, Y = (axis.ravel() for axis in np.meshgrid(*[midpoints(-2, 2, 40)] * 2))


def ellipticity(axis_ratio, angle):
    """As lenstronomy takes it."""
    size = (1 - axis_ratio) / (1 + axis_ratio)
    return {"e1": size * np.cos(2 * angle), "e2": size * np.sin(2 * angle)}


def peer_deflection(einstein_radius, axis_ratio, angle):
    from lenstronomy.LensModel.Profiles.sie import SIE

    return SIE(NIE=True).derivatives(X, Y, einstein_radius, **ellipticity(axis_ratio, angle))


@pytest.mark.parametrize("lens", [(1.15, 0.7, 1.1), (0.7, 0.4, 2.9), (1.7, 0.99, 0), (1, 1, 0.5)])
def test_deflection_is_lenstronomys(lens):
    ours = PHYSICS["deflection"](X, Y, *lens)
    np.testing.assert_allclose(ours, peer_deflection(*lens), atol=1e-5)


@pytest.mark.parametrize("index", [1, 2.5])
def test_lensed_sersic_is_lenstronomys(index):
    from lenstronomy.LightModel.Profiles.sersic import SersicElliptic

    lens, ratio, angle = (1.15, 0.7, 1.1), 0.6, 2.2
    shift_x, shift_y = peer_deflection(*lens)
    source = {"center_x": 0.1, "center_y": -0.05, **ellipticity(ratio, angle)}
    peer = SersicElliptic().function(X - shift_x, Y - shift_y, 1, 0.3, index, **source)
    e1, e2 = -np.log(ratio) * np.array([np.cos(2 * angle), np.sin(2 * angle)])
    ours = PHYSICS["lensed_sersic"](X, Y, *lens, 0.1, -0.05, 0.3, index, e1, e2)
    # lenstronomy approximates the constant that makes the radius hold half the light.
    np.testing.assert_allclose(ours, peer, rtol=0.02, atol=1e-4)


def test_blobs_are_round_and_of_unit_height():
    """Without a lens, and with pixels fine enough to see them."""
    blobs = PHYSICS["lensed_blobs"](4 * X, 4 * Y, 0, 1, 0, 0.3, -0.2, 2)
    light = blobs.sum(0)
    centres = np.array([4 * X - 0.3, 4 * Y + 0.2]) @ blobs / light
    radii = np.repeat([0, 1, 2.3, 4.2], [1, 6, 12, 12])
    widths = np.repeat([0.5, 0.6, 0.8, 1.3], [1, 6, 12, 12])
    np.testing.assert_allclose(np.hypot(*centres), radii, atol=0.02)
    np.testing.assert_allclose(light * 0.4**2, 2 * np.pi * widths**2, rtol=0.01)


def test_blur_is_gaussian_for_each_point_and_each_function(random):
    images = random.random((2, 40, 40, 3))
    truth = ndimage.gaussian_filter(images, 1.3, mode="constant", truncate=9, axes=(1, 2))
    images, truth = (part.reshape(2, 1600, 3) for part in (images, truth))
    np.testing.assert_allclose(PHYSICS["blurred"](images, 1.3), truth)
    np.testing.assert_allclose(PHYSICS["blurred"](images[..., 0], 1.3), truth[..., 0])


def test_the_source_plane_of_the_figure():
    """One draw stands for each posterior: the true disc, and the central blob alone."""
    study = occamflow.load(STUDY)
    disc = {"source_x": 0.07, "source_y": 0.04, "size": 0.22, "index": 1, "e1": -0.15, "e2": -0.5}
    draw = {
        name: (("chain", "draw"), [[own]]) for name, own in (disc | {"brightness": 2.5}).items()
    }
    posterior = xr.Dataset(
        draw | {"coefficient": (("chain", "draw", "term"), np.eye(31)[None, :1])}
    )
    constants = constants_of(study.question.settings.constants)
    plane = source_plane(SimpleNamespace(constants=constants, fit=lambda *_: posterior), study)

    def gaussian(x, y, sd):
        return np.exp(-((plane.x - x) ** 2 + (plane.y - y) ** 2) / (2 * sd**2))

    # A Sersic profile of index 1/2 is a Gaussian, and twice as bright at its centre.
    width = 0.09 / np.sqrt(2 * np.log(2))
    clumps = 6.6 * (gaussian(0.3, 0.14, width) + gaussian(-0.17, -0.03, width))
    np.testing.assert_allclose(plane.truth - plane.sersic, clumps, atol=1e-9)
    np.testing.assert_allclose(plane.blobs, gaussian(0.07, 0.04, 0.25 * 0.22), atol=1e-9)


LENS_PRIORS = {
    "einstein_radius": stats.uniform(0.7, 1),
    "axis_ratio": stats.uniform(0.4, 0.6),
    "angle": stats.uniform(0, np.pi),
    "source_x": stats.norm(0, 0.2),
    "source_y": stats.norm(0, 0.2),
    "size": stats.loguniform(0.1, 0.5),
}
SERSIC_PRIORS = {
    "index": stats.loguniform(0.25, 6),
    "e1": stats.norm(0, 0.5),
    "e2": stats.norm(0, 0.5),
    "brightness": stats.loguniform(0.1, 100),
}


def sersic_likelihood(image, *parameters):
    shape = PHYSICS["blurred"](PHYSICS["lensed_sersic"](X, Y, *parameters[:-1]), 1)
    return -0.5 * ((image - parameters[-1] * shape) ** 2).sum(1) - 800 * np.log(2 * np.pi)


def blobs_likelihood(image, *parameters):
    """Gull's formula for the amplitudes, averaged over a grid of his range."""
    functions = PHYSICS["blurred"](PHYSICS["lensed_blobs"](X, Y, *parameters), 1)
    pull = image @ functions
    explained = np.vecdot(pull, np.linalg.solve(functions.mT @ functions, pull[..., None])[..., 0])
    g = 1600 / 31 * np.exp(2 * midpoints(np.log(0.1), np.log(100), 200))[:, None]
    logs = -31 / 2 * np.log1p(g) - (image @ image - explained * g / (1 + g)) / 2
    return log_mean(logs, 0) - 800 * np.log(2 * np.pi)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "likelihood", "priors"),
    [
        ("sersic", sersic_likelihood, LENS_PRIORS | SERSIC_PRIORS),
        ("blobs", blobs_likelihood, LENS_PRIORS),
    ],
    ids=["sersic", "blobs"],
)
def test_evidence_by_plain_importance_sampling(model, likelihood, priors, random):
    """The fit only places the proposal, which cannot bias the estimate."""
    study = occamflow.load(STUDY)
    fit = occamflow.fit(study, model)
    draws = np.array([fit.posterior[name].values[0] for name in priors])
    proposal = stats.multivariate_t(draws.mean(1), np.cov(draws), df=6, seed=random)
    points = proposal.rvs(12_000)
    logs = sum(prior.logpdf(x) for prior, x in zip(priors.values(), points.T, strict=True))
    logs -= proposal.logpdf(points)
    for some in np.array_split(np.flatnonzero(logs > -np.inf), 2000):
        logs[some] += likelihood(study.data.columns["image"], *points[some].T[..., None])
    error = np.exp(logs - log_mean(logs)).std() / np.sqrt(len(logs))
    assert error < 0.025
    assert_evidence(fit.dataset, log_mean(logs), tolerance=0.08, slack=3 * error)
