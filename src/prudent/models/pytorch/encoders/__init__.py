"""Models that read and do not write: classifiers of text pairs, and sentence encoders."""
