"""What every detector has. A detector is a dataclass of its parameters, and never sees a label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar

import torch
from torch import Tensor, nn

from graflag_graph.edges import Edges
from graflag_graph.layers import OWN_STACKS, PyGStack, Stack, activation, backbone_name, stack
from graflag_graph.sampler import Batch, batches
from graflag_graph.sparse import compact
from graflag_graph.training import Adam, Report, train

from .limits import Size, check_parameter


@dataclass(eq=False)
class Detector(nn.Module, ABC):
    def __post_init__(self) -> None:
        nn.Module.__init__(self)
        for field in fields(self):
            check_parameter(field.name, getattr(self, field.name), field.type)

    @abstractmethod
    def floats(self, size: Size) -> float:
        """About how many numbers fitting holds at its peak."""

    @abstractmethod
    def build(self) -> None:
        """Draws the initial weights, on the CPU so that a seed gives the same ones on every device."""

    @abstractmethod
    def fit(self, report: Report) -> Tensor:
        """Trains, and returns each node's outlier score."""

    def idle(self) -> dict[str, str]:
        """Once prepared: the parameters that the other settings leave with nothing to do, and why."""
        return {}

    def prepare(self, x: Tensor, edge_index: Tensor) -> "Detector":
        """Takes the graph, which stays unchanged, and gets ready to fit on its device."""
        self.n, self.features = x.shape
        self.device = x.device
        self.x, self.edges = compact(x), Edges(edge_index, self.n)
        self.build()
        return self.to(self.device)


@dataclass(eq=False)
class Trained(Detector):
    lr: float = 0.004
    epoch: int = 100
    weight_decay: float = 0.0

    def adam(self, module: nn.Module) -> Adam:
        return Adam(module.parameters(), self.lr, self.weight_decay)


@dataclass(eq=False)
class Neural(Trained):
    """Trains on the whole graph or on sampled batches. `forward` gives a batch's loss and its seeds' scores."""

    num_layers: int = 4
    dropout: float = 0.0
    act: str | None = "relu"
    batch_size: int = 0
    num_neigh: int = -1

    fewest_layers: ClassVar[int] = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.activation, self.epochs_begun = activation(self.act), 0
        if self.num_layers < self.fewest_layers:
            raise ValueError(f"_NUM_LAYERS must be at least {self.fewest_layers}, not {self.num_layers}")

    @property
    def fanouts(self) -> list[int]:
        return [self.num_neigh] * self.num_layers

    @property
    def halves(self) -> tuple[int, int]:
        """The depths of the encoder and the decoder."""
        return self.num_layers // 2, self.num_layers - self.num_layers // 2

    def layers(self, backbone: str | None, inputs: int, hidden: int, outputs: int, depth: int) -> Stack:
        return stack(backbone, [inputs, *[hidden] * (depth - 1), outputs], self.activation, self.dropout)

    def idle(self) -> dict[str, str]:
        stacks = [module for module in self.modules() if isinstance(module, Stack) and module.act is self.activation]
        if not stacks or any(isinstance(stack, PyGStack) or len(stack.widths) > 2 for stack in stacks):
            return {}
        return dict.fromkeys(("act", "dropout"), "it applies between layers; raise _NUM_LAYERS")

    def make_optimisers(self) -> None:
        self.optimiser = self.adam(self)

    def update(self, loss: Tensor) -> None:
        self.optimiser.descend(loss)

    @torch.no_grad()
    def score(self) -> Tensor:
        """The scores of the present weights on the whole graph, without dropout."""
        self.eval()
        scores = self(Batch.of_all(self.edges))[1]
        self.train()
        return scores

    def fit(self, report: Report) -> Tensor:
        self.make_optimisers()
        scores = None

        def run_epoch() -> float:
            nonlocal scores
            total = 0.0
            self.epochs_begun += 1
            for batch in batches(self.edges, self.batch_size, self.fanouts):
                loss, score = self(batch)
                self.update(loss)
                total += loss.item() * batch.size
                # The scores of a training pass depend on its batch and its dropout mask, where it has them.
                scores = score.detach() if batch.whole and not self.dropout else None
            return total / self.n

        train(self.epoch, run_epoch, report)
        return self.score() if scores is None else scores


@dataclass(eq=False)
class Backboned(Neural):
    """A neural detector whose layers are of the user's choice."""

    hid_dim: int = 64
    backbone: str | None = "GCN"

    working_arrays: ClassVar[int] = 1  # of nodes × hid_dim, beyond one for each layer

    def __post_init__(self) -> None:
        super().__post_init__()
        self.backbone = backbone_name(self.backbone)

    def gnn(self, inputs: int, outputs: int, depth: int) -> Stack:
        return self.layers(self.backbone, inputs, self.hid_dim, outputs, depth)

    def floats(self, size: Size) -> float:
        messages = 0 if self.backbone in OWN_STACKS else size.edges * self.hid_dim
        return size.nodes * self.hid_dim * (self.num_layers + self.working_arrays) + messages
