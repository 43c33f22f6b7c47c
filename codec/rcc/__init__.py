"""Reverse channel coding: planning, the race, and one file for each method."""
