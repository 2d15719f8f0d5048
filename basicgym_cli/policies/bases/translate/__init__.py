"""Turning each library's multilayer perceptrons into lists of layers for numerics/network.py."""
