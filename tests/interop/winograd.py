"""Winograd's F(4 x 4, 3 x 3) in PyTorch, as a measure of how much that algorithm must round."""

import torch

POINTS = torch.tensor([0, 11 / 16, -11 / 16, 3 / 2, -3 / 2], dtype=torch.float64)


def evaluation(terms):
    """The matrix that evaluates a polynomial at the points and at infinity."""
    return torch.cat([torch.vander(POINTS, terms, increasing=True), torch.eye(terms, dtype=torch.float64)[-1:]])


def conv2d(x, weight):
    """With a stride of 1 and a padding of 1."""
    at, g, bt = (matrix.to(x.dtype) for matrix in (evaluation(4).T, evaluation(3), evaluation(6).inverse().T))
    height, width = x.shape[2:]
    tiles = torch.nn.functional.pad(x, [1, 1 + -width % 4, 1, 1 + -height % 4]).unfold(2, 6, 4).unfold(3, 6, 4)
    products = torch.einsum("ncyxij,kcij->nkyxij", bt @ tiles @ bt.T, g @ weight @ g.T)
    results = (at @ products @ at.T).permute(0, 1, 2, 4, 3, 5).flatten(4).flatten(2, 3)
    return results[:, :, :height, :width]


def use_in(network):
    """For each convolution that it suits, on images that fill a tile."""
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d) and module.kernel_size == (3, 3) and module.stride == (1, 1):
            module.forward = lambda x, m=module: conv2d(x, m.weight) if x.shape[2] >= 4 else type(m).forward(m, x)
    return network
