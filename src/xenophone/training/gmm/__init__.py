"""Re-estimation of Gaussian mixtures."""
