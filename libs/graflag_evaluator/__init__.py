"""Metrics, plots and checks for a finished experiment."""

from .evaluator import Evaluator, evaluate_run
from .metrics import MetricCalculator, get_metrics_for_type
from .preprocessing import EvaluationError
from .results import load_scores

__version__ = "0.1.0"
__all__ = ["EvaluationError", "Evaluator", "MetricCalculator", "evaluate_run", "get_metrics_for_type", "load_scores"]
