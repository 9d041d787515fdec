"""A method is a script: read the parameters and the data, score, and save.

The runner measures time, memory and GPU use from outside, keeps the log and evaluates the scores.
"""

from dataclasses import asdict, dataclass

import torch

from graflag_runner import ResultWriter, device, info, params, paths, read_graph, seed_all


@dataclass
class Config:
    """One field per `_NAME` in .env. The annotation decides how its text is read."""

    epochs: int = 100
    learning_rate: float = 0.1
    hidden_dim: int = 8
    seed: int = 42


def score(x: torch.Tensor, edge_index: torch.Tensor, config: Config, writer: ResultWriter) -> torch.Tensor:
    """Replace this with your model. It is not given the labels, so it cannot train, stop or select by them."""
    x = (x - x.mean(0)) / x.std().clamp_min(1e-12)
    source, target = edge_index
    degree = torch.bincount(target, minlength=len(x)).clamp_min(1)
    neighbours = torch.zeros_like(x).index_add_(0, target, x[source]) / degree[:, None]
    model = torch.nn.Sequential(
        torch.nn.Linear(x.shape[1], config.hidden_dim), torch.nn.Linear(config.hidden_dim, x.shape[1])
    ).to(x.device)
    optimiser = torch.optim.SGD(model.parameters(), lr=config.learning_rate, momentum=0.9)
    for epoch in range(1, config.epochs + 1):
        optimiser.zero_grad()
        loss = (model(neighbours) - x).square().mean()
        loss.backward()
        optimiser.step()
        writer.spot("training", epoch=epoch, loss=loss.item())  # drawn live as a curve
    return (model(neighbours) - x).norm(dim=1).detach()  # higher is more anomalous


def main() -> None:
    config = Config(**params(Config))
    seed_all(config.seed)
    where = device()  # from _GPU; the CPU if there is none
    graph = read_graph(paths().data)  # for an edge stream: edges, labels = load_dataset()
    info(f"[INFO] {paths().dataset}: {len(graph.x):,} nodes on {where}")

    writer = ResultWriter()
    scores = score(torch.from_numpy(graph.x).to(where), torch.from_numpy(graph.edge_index).to(where), config, writer)

    writer.save_scores(result_type="NODE_ANOMALY_SCORES", scores=scores.cpu().numpy(), ground_truth=graph.y != 0)
    writer.add_metadata(
        method_parameters=asdict(config),
        summary={"dataset_info": {"scored_split": "all_nodes", "scored_samples": len(scores)}},
    )
    writer.finalize()


if __name__ == "__main__":
    main()
