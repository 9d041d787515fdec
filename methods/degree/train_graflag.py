"""Scores each node by its out-degree."""

import numpy as np

from graflag_runner import ResultWriter, info, paths, read_graph


def main() -> None:
    graph = read_graph(paths().data)
    scores = np.bincount(graph.edge_index[0], minlength=len(graph.x))
    info(f"[INFO] {len(scores):,} nodes, out-degree {scores.min()} to {scores.max()}")
    writer = ResultWriter()
    writer.save_scores(
        result_type="NODE_ANOMALY_SCORES", scores=scores, ground_truth=graph.y != 0, anomaly_types=graph.y
    )
    writer.add_metadata(
        method_name="degree",
        dataset=paths().dataset,
        summary={"dataset_info": {"scored_split": "all_nodes", "scored_samples": len(scores)}},
    )
    writer.finalize()


if __name__ == "__main__":
    main()
