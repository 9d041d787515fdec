"""Whether scores of exactly -1 and -2 are the codes for "unknown" and "inactive", when the method does not say."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

_SAMPLE = 100_000  # other negative scores that are looked at
_CHANCE = 1e-4  # this share of scores may land on a code by accident
_PILE = 10  # times more frequent than any other negative score
_EDGE = 0.01  # scores that come this close to a code from above may have been clipped to it


class SentinelEvidence:
    """Gathers, a block of scores at a time, what `verdict` needs."""

    def __init__(self) -> None:
        self.total = 0
        self.all_null = True
        self.codes = {-1: 0, -2: 0}
        self.others = 0  # negative scores that are no code
        self.lowest = math.inf  # of those
        self.sample: list[float] = []

    def add(self, scores: Any) -> None:
        self.total += len(scores)
        self.all_null = self.all_null and all(map(math.isnan, scores))
        if hasattr(scores, "dtype"):
            negative = scores[scores < 0].astype(float)
            counts = {code: int((negative == code).sum()) for code in self.codes}
            others = negative[(negative != -1) & (negative != -2)]
            lowest = float(others.min(initial=math.inf))
        else:
            negative = [score for score in scores if score < 0]
            counts = {code: negative.count(code) for code in self.codes}
            others = [score for score in negative if score != -1 and score != -2]
            lowest = min(others, default=math.inf)
        self.codes = {code: count + counts[code] for code, count in self.codes.items()}
        self.others += len(others)
        self.lowest = min(self.lowest, lowest)
        self.sample.extend(map(float, others[: _SAMPLE - len(self.sample)]))

    def verdict(self, temporal: bool) -> bool | None:
        """True for codes, False for scores, None where the values fit both readings."""
        hits = sum(self.codes.values())
        if not hits or not self.others:
            return hits > 0
        if hits <= self.total * _CHANCE:
            return False
        if all(score % 0.5 == 0 for score in self.sample):
            # Counts and ranks take the values -1 and -2 like any other, but temporal rows are also padded with -2.
            return None if temporal and self.codes[-2] else False
        repeats = max(Counter(self.sample).values()) - 1
        stand_out = hits > _PILE * repeats * self.others / len(self.sample)
        clipped = any(count and 0 < self.lowest - code < _EDGE for code, count in self.codes.items())
        return True if stand_out and not clipped else None
