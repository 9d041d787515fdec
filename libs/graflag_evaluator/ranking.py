"""Ranking metrics and curves. Each score is sorted once; the rest is binary search."""

from __future__ import annotations

from typing import Any

import numpy as np

from .preprocessing import LARGEST

RANKING_KEYS = ("auc_roc", "auc_pr", "k", "precision_at_k", "recall_at_k", "f1_at_k", "best_f1", "best_f1_threshold")
_POINTS = 100  # curve points taken from each class
_BINS = 50


def run_starts(values: np.ndarray) -> np.ndarray:
    """A mask of the first of each run of equal values."""
    mask = np.ones(len(values), bool)
    mask[1:] = values[1:] != values[:-1]
    return mask


def _at_least(ascending: np.ndarray, thresholds: Any) -> Any:
    return len(ascending) - ascending.searchsorted(thresholds)


class Ranking:
    """The scores of the anomalies and of the normal samples, each ascending."""

    def __init__(self, scores: np.ndarray, labels: np.ndarray) -> None:
        self.anomalous, self.normal = scores[labels], scores[~labels]
        self.anomalous.sort()
        self.normal.sort()
        self.has_both_classes = bool(len(self.anomalous) and len(self.normal))

    def metrics(self) -> dict[str, Any]:
        """Rounded to 4 decimals, the threshold aside. All are None with one class."""
        if not self.has_both_classes:
            return dict.fromkeys(RANKING_KEYS)
        # A threshold that admits only more normal samples adds no recall and lowers F1, so anomalies' scores suffice.
        positives = len(self.anomalous)
        starts = np.flatnonzero(run_starts(self.anomalous))
        thresholds, gained, hits = self.anomalous[starts], np.diff(starts, append=positives), positives - starts
        below, not_above = self.normal.searchsorted(thresholds), self.normal.searchsorted(thresholds, "right")
        precision, recall = hits / (hits + len(self.normal) - below), hits / positives
        f1 = 2 * precision * recall / (precision + recall + 1e-10)
        at_k = self._hits_at(positives) / positives
        figures = {
            "auc_roc": (gained * (below + not_above)).sum() / (2 * positives * len(self.normal)),
            "auc_pr": (gained * precision).sum() / positives,
            "precision_at_k": at_k,
            "recall_at_k": at_k,
            "f1_at_k": at_k,
            "best_f1": f1.max(),
        }
        rounded = {key: round(float(value), 4) for key, value in figures.items()}
        exact = {"k": positives, "best_f1_threshold": float(thresholds[f1.argmax()])}
        return {key: {**rounded, **exact}[key] for key in RANKING_KEYS}

    def _hits_at(self, k: int) -> float:
        """The anomalies expected among the k highest scores, if ties at the cut are broken at random."""
        cut = -np.partition(-np.concatenate([self.anomalous[-k:], self.normal[-k:]]), k - 1)[k - 1]
        above = [len(part) - int(part.searchsorted(cut, "right")) for part in (self.anomalous, self.normal)]
        tied = [int(_at_least(part, cut)) - count for part, count in zip((self.anomalous, self.normal), above)]
        return above[0] + (k - sum(above)) * tied[0] / sum(tied)

    def curves(self) -> dict[str, Any]:
        """Exact points of the ROC and precision-recall curves, thinned, and each class's histogram."""
        curves: dict[str, Any] = {"roc": None, "pr": None, "histogram": self._histogram()}
        if self.has_both_classes:
            picked = [
                part[np.linspace(0, len(part) - 1, _POINTS).astype(int)] for part in (self.anomalous, self.normal)
            ]
            thresholds = np.unique(np.concatenate(picked))
            # The next higher score of either class is the point before, which keeps the curve's corners in place.
            higher = [
                part[part.searchsorted(thresholds, "right").clip(max=len(part) - 1)]
                for part in (self.anomalous, self.normal)
            ]
            before = np.where(np.minimum(*higher) > thresholds, np.minimum(*higher), np.maximum(*higher))
            thresholds = np.union1d(thresholds, before)[::-1]
            hits, alarms = _at_least(self.anomalous, thresholds), _at_least(self.normal, thresholds)
            recall, precision = hits / len(self.anomalous), hits / (hits + alarms)
            curves["roc"] = {"fpr": _listed(0, alarms / len(self.normal)), "tpr": _listed(0, recall)}
            curves["pr"] = {"recall": _listed(0, recall), "precision": _listed(precision[0], precision)}
        return curves

    def _histogram(self) -> dict[str, Any] | None:
        classes = {"normal": self.normal, "anomalous": self.anomalous}
        if not any(map(len, classes.values())):
            return None
        # Scores that stand for infinities fall in the outer bins instead of stretching the range.
        inner = [part[part.searchsorted(-LARGEST, "right") : part.searchsorted(LARGEST)] for part in classes.values()]
        ends = np.clip([part[end] for part in inner if len(part) for end in (0, -1)] or [0], -1e300, 1e300)
        margin = 0 if ends.min() < ends.max() else max(1, abs(ends[0])) / 2
        edges = np.linspace(ends.min() - margin, ends.max() + margin, _BINS + 1)
        counts = {
            name: np.diff(part.searchsorted(edges[1:-1]), prepend=0, append=len(part)) for name, part in classes.items()
        }
        return {"edges": edges.tolist(), **{name: count.tolist() for name, count in counts.items()}}


def _listed(first: float, rest: np.ndarray) -> list[float]:
    return np.append(first, rest).round(6).tolist()
