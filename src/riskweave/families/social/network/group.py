"""The group-level module (paper 3.3.4)."""

from itertools import pairwise

from torch import Tensor, nn
from torch_geometric.nn import DenseGCNConv

from riskweave.families.social.config import Network


class GroupModule(nn.Module):
    """Three layers of propagation, each wider than the last (Eq. 8), over a batch of small subgraphs."""

    def __init__(self, sizes: Network) -> None:
        super().__init__()
        widths = (2 * sizes.width + 1, sizes.width // 2, 3 * sizes.width // 4, sizes.width)
        self.layers = nn.ModuleList(DenseGCNConv(*pair) for pair in pairwise(widths))

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        """(subgraphs, nodes, features), and edges that hold each present node's loop."""
        for layer in self.layers:
            nodes = layer(nodes, edges, add_loop=False).tanh()
        return nodes


def pooled(nodes: Tensor, members: Tensor) -> Tensor:
    """The mean of each subgraph's members (Eq. 11)."""
    return (nodes * members[..., None]).sum(1) / members.sum(1, keepdim=True).clamp(min=1)
