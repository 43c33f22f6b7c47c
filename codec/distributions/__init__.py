"""Distributions as users give them, and q against p in the form that coders read."""
