"""When not to answer: calibrated chances, certified thresholds, stopping early, asking back."""
