"""The large models that users bring. They score; calibration and DUP add the error bars."""
