"""Several parameters of a costly simulator, from a Gaussian-process emulator of its features."""
