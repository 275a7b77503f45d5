"""Draw many translations, and pick the one that the others agree with most."""

import prudent

model = prudent.load_model("google-t5/t5-small")
source = "The old bridge was closed after last night's storm."
belief = prudent.sample(model, source, n=32, template="translate English to German: {prompt}")
decision = prudent.decide(belief, utility="chrf")
print("One sample:", belief.texts[0])
print("Chosen:    ", decision.text)
print(f"It wins in {decision.win_share:.0%} of resamples.")
