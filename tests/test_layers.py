import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from helpers import CELLS, gradients, pad, random_rows
from seqkit.nn import Cell, Dropout, Embedding, Encoder, OutputLayer, Padded, output
from seqkit.nn.norms import MaskedBatchNorm


@pytest.mark.parametrize("name", CELLS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_library_kernel_agrees_with_the_step(name, device):
    cell, inputs = CELLS[name](3, 5).to(device).double(), torch.randn(6, 4, 3, device=device).double()
    state = tuple(torch.randn_like(part) for part in cell.zero_state(inputs))
    stepped, library = Cell.run(cell, inputs, state), cell.run_library(inputs, state)
    assert_close(stepped, library)
    assert_close(*(gradients(outputs.square().sum() + last[-1].sum(), cell) for outputs, last in (stepped, library)))


def test_a_cell_on_plain_linear_layers_works_in_an_encoder():
    class Leaky(Cell):
        def __init__(self, input_size, hidden_size):
            super().__init__(input_size, hidden_size)
            self.layer = torch.nn.Linear(input_size + hidden_size, hidden_size)

        def forward(self, x, state):
            h = (state[0] + self.layer(torch.cat([x, state[0]], -1)).tanh()) / 2
            return h, (h,)

    encoder, inputs = Encoder(3, 4, cell=Leaky, layers=2), torch.randn(2, 5, 3)
    together = encoder(Padded(inputs, torch.tensor([5, 2]))).outputs.values
    assert_close(together[1:, :2], encoder(Padded(inputs[1:, :2], torch.tensor([2]))).outputs.values)


def test_the_loss_in_blocks_equals_cross_entropy(monkeypatch):
    monkeypatch.setitem(output._BLOCK_ELEMENTS, "cpu", 1)
    layer, gold = OutputLayer(Embedding(11, 5)).double(), pad(random_rows([90, 0, 33]))
    hidden = 20 * torch.randn(3, 90, 5).double()
    blocked = layer.loss(hidden, gold, smoothing=0.2)
    plain = F.cross_entropy(layer(hidden)[gold.mask], gold.values[gold.mask], reduction="sum", label_smoothing=0.2)
    assert_close(blocked, plain)
    assert_close(gradients(3 * blocked, layer), gradients(3 * plain, layer))


def test_a_frequent_tokens_gradient_does_not_stall_in_bfloat16():
    embedding = Embedding(3, 1)
    with torch.autocast("cpu", torch.bfloat16):
        embedding(torch.ones(2000, dtype=torch.long)).sum().backward()
    assert embedding.weight.grad[1] == 2000


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    ones = torch.ones(501, 401, requires_grad=True)
    dropped = Dropout(p)(ones)
    dropped.sum().backward()
    assert (dropped == 0).float().mean().item() == pytest.approx(p, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.02)
    assert_close(ones.grad, dropped)
    assert Dropout(p).eval()(ones).equal(ones)


def test_masked_batch_norm_equals_batch_norm_of_the_real_positions():
    masked, plain = MaskedBatchNorm(3), torch.nn.BatchNorm1d(3)
    x, mask = torch.randn(5, 4, 3), torch.rand(5, 4) < 0.6
    assert_close(masked(x, mask)[mask], plain(x[mask]))
    masked(x, torch.zeros_like(mask))  # a batch of filler leaves the statistics alone
    assert_close(masked.eval()(x, mask)[mask], plain.eval()(x[mask]))


def test_an_earlier_backward_pass_for_the_inputs_alone_leaves_the_weights_gradients_right():
    cell, inputs = CELLS["gru"](3, 4), torch.randn(5, 2, 3, requires_grad=True)
    loss = cell.run(inputs)[0].sum()
    torch.autograd.grad(loss, inputs, retain_graph=True)
    assert_close(gradients(loss, cell), gradients(cell.run(inputs)[0].sum(), cell))
