"""One local port where any AI client meets any model. `pipeline.py` is the place to start."""

__version__ = "0.1.0"
