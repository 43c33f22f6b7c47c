"""Attackers who have the model, training images and shared files, but no key."""
