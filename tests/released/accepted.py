"""Breaks of each release's surface that are meant.

Each is a pattern for what `surface.breaks` reports, with words of CHANGELOG.md that give its
upgrade step.
"""

ACCEPTED = {
    "205c5ad": {
        r"tolerance(/1)? had the default 0.01": "tolerance=0.01",
        r"max.elements(/1)? had the default": "max_elements=2**28",
        r"StreamEncoder call: drift had the default": "drift=0",
        r"scheme(/1)? had the default 'pad-all'": "pad-all",
        r"per_tensor had the default False": "per_tensor=False",
    },
}
