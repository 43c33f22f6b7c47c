"""Reverse channel coding: send a sample of q in about KL(q||p) bits."""
