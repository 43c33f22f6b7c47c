"""Triton kernels, installed as `codec.kernels`."""
