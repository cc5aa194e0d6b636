"""Proofs of robustness: lower bounds, where an attack gives an upper one."""

from teachkit.certify.certificates import METHODS, Certificate, certify, worst_margins
from teachkit.certify.smoothing import Smoothed, smooth

__all__ = ["METHODS", "Certificate", "Smoothed", "certify", "smooth", "worst_margins"]
