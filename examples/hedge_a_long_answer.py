"""Hold each claim of a long answer to the model's other samples."""

from pathlib import Path

import prudent

[belief] = prudent.read_beliefs(Path(__file__).with_name("long.jsonl"))
answer = prudent.hedge(belief, claims=True)
for claim in answer.claims:
    print(f"{claim.support:4.0%}  {claim.text}")
print("Hedged: ", answer.text)
print("Trimmed:", prudent.hedge(belief, "none", claims=True, drop_below=0.5).text)
