"""Checks that the committed fixture is what PyTorch computes, and that its model is the published one."""

import torch
from safetensors.torch import load_file

from bench.peers.tag_transformer import Options, TagTransformer
from tests.fixtures import make_tag_transformer


def test_the_fixture_can_be_made_again():
    committed = load_file(make_tag_transformer.PATH)
    torch.testing.assert_close(committed, make_tag_transformer.make_fixture(), rtol=1e-6, atol=1e-6)


def test_the_oracle_has_the_reference_number_of_parameters():
    model = TagTransformer(Options(src_vocab_size=1000, tgt_vocab_size=1000, nb_attr=5))
    assert sum(parameter.numel() for parameter in model.parameters()) == 4_200_936
