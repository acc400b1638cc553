"""Scores that others have published."""

from dataclasses import dataclass

MNIST_FINGERPRINT = "d5d3b227ff94b89b"


@dataclass(frozen=True)
class Published:
    model: str
    source: str
    log_likelihood: float
    standard_error: float


PUBLISHED = {
    MNIST_FINGERPRINT: (
        Published("Adversarial net", "Goodfellow et al., 2014", 225, 2),
        Published("Moment matching on autoencoder codes", "Li et al., 2015", 282, 2),
        Published("MMD net on pixels", "Dziugaite et al., 2015", 315, 2),
        Published("Adversarial autoencoder", "Makhzani et al., 2015", 340, 2),
    )
}
"""By the data's fingerprint, since other data sets come in files with MNIST's names."""
