"""Races in, winners out: the backends. csrc/search has their tables, noise and rescoring."""
