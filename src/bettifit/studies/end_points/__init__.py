"""Fits of fixed images, which show where cells got to and not how they moved."""
