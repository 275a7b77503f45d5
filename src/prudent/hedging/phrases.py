"""Which phrase stands for which confidence."""

from prudent import checks

# Each phrase holds up to and including its number. From Eikema and others (2025).
_FUT = {
    0.1: "impossible",
    0.2: "almost impossible",
    0.3: "unlikely",
    0.4: "somewhat doubtful",
    0.55: "possible",
    0.7: "likely",
    0.8: "quite likely",
    0.9: "very likely",
    1.0: "certain",
}
# The two lowest read as a denial of the model's own best guess, so the default rewords them.
SCALES = {"plain": _FUT | {0.1: "a wild guess", 0.2: "only a guess"}, "fut": _FUT}


def phrase_for(confidence: float, scale: str, *, calibrated: bool = False) -> str:
    checks.number("confidence", confidence, 0, 1)
    phrase = next(phrase for edge, phrase in SCALES[scale].items() if confidence <= edge)
    # Samples can be unanimous, but a chance of being right is never whole.
    return f"almost {phrase}" if calibrated and scale == "plain" and phrase == "certain" else phrase
