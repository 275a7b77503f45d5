"""Score translations with error bars, and send the doubtful ones to review."""

from pathlib import Path

import prudent

segments = prudent.read_segments(Path(__file__).with_name("translations.csv"))
for segment, found in zip(segments, prudent.load_metric().score(segments, below=-0.5), strict=True):
    verdict = " ".join(["review", *found.flags]) if found.review else "fine"
    print(f"{found.score:+.2f} ({found.low:+.2f} to {found.high:+.2f})  {verdict:12} {segment.mt}")
