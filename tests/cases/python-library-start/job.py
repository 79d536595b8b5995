"""Imports one small module of the standard library, and calls it."""

import colorsys

print(colorsys.hls_to_rgb(0.5, 0.5, 1.0))
