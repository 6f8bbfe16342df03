"""Checks that the committed fixtures are what the peers compute, and that the TagTransformer is the published one."""

import torch
from safetensors.torch import load_file

from bench.peers.tag_transformer import Options, TagTransformer
from tests.fixtures import make_references, make_tag_transformer


def test_the_fixture_can_be_made_again():
    committed = load_file(make_tag_transformer.PATH)
    torch.testing.assert_close(committed, make_tag_transformer.make_fixture(), rtol=1e-6, atol=1e-6)


def test_the_references_can_be_made_again(tmp_path):
    make_references.record(tmp_path)
    cases = sorted(case.name for case in tmp_path.iterdir())
    assert cases == sorted(case.name for case in make_references.FOLDER.iterdir())
    for case in cases:
        made, committed = tmp_path / case, make_references.FOLDER / case
        assert (made / "weights.txt").read_text() == (committed / "weights.txt").read_text()
        results = [load_file(folder / "results.safetensors") for folder in (made, committed)]
        torch.testing.assert_close(*results, rtol=0, atol=5e-6)  # Llama's norms and angles are float32 in any case


def test_the_oracle_has_the_reference_number_of_parameters():
    model = TagTransformer(Options(src_vocab_size=1000, tgt_vocab_size=1000, nb_attr=5))
    assert sum(parameter.numel() for parameter in model.parameters()) == 4_200_936
