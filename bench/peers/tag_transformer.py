"""The TagTransformer on torch.nn's layers: the oracle of wick's parity test, and its rival in scripts/compare."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

PAD, BOS, EOS, UNK = range(4)


@dataclass(frozen=True)
class Options:
    """The same fields and defaults as wick::models::TagTransformerOptions."""

    src_vocab_size: int
    tgt_vocab_size: int
    nb_attr: int
    embed_dim: int = 256
    nb_heads: int = 4
    hidden_dim: int = 1024
    encoder_layers: int = 2
    decoder_layers: int = 2
    dropout: float = 0.1
    label_smoothing: float = 0.1
    tie_target_embedding: bool = True


def pad(sequences: list[list[int]]) -> Tensor:
    """Ids as [length, batch], filled up with PAD."""
    return nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids in sequences], padding_value=PAD)


def sinusoids(count: int, width: int) -> Tensor:
    """Row p has all sines of position p, then all cosines. Row 0, for tokens without a position, is zero."""
    half = width // 2
    frequencies = torch.exp(torch.arange(half, dtype=torch.float64) * -math.log(10000) / (half - 1))
    angles = torch.outer(torch.arange(count, dtype=torch.float64), frequencies)
    table = torch.cat([angles.sin(), angles.cos()], dim=1)
    table[0] = 0
    return table.float()


class TagTransformer(nn.Module):
    """Takes ids as [length, batch], with PAD after each sequence's end."""

    def __init__(self, options: Options, max_length: int = 1024) -> None:
        super().__init__()
        self.options = options
        width = options.embed_dim
        layer = (width, options.nb_heads, options.hidden_dim, options.dropout)
        self.src_embed = nn.Embedding(options.src_vocab_size, width, padding_idx=PAD)
        self.trg_embed = nn.Embedding(options.tgt_vocab_size, width, padding_idx=PAD)
        self.special_embeddings = nn.Embedding(2, width)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(*layer, norm_first=True),
            options.encoder_layers,
            nn.LayerNorm(width),
            enable_nested_tensor=False,
        )
        self.decoder = nn.TransformerDecoder(
            nn.TransformerDecoderLayer(*layer, norm_first=True), options.decoder_layers, nn.LayerNorm(width)
        )
        self.final_out = nn.Linear(width, options.tgt_vocab_size)
        self.dropout = nn.Dropout(options.dropout)
        self.register_buffer("positions", sinusoids(max_length + 1, width), persistent=False)
        self.initialize()
        if options.tie_target_embedding:
            self.final_out.weight = self.trg_embed.weight

    def initialize(self) -> None:
        for name, parameter in self.named_parameters():
            if "embed" in name:
                nn.init.normal_(parameter, std=self.options.embed_dim**-0.5)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.dim() == 2 and "out_proj" not in name:
                nn.init.xavier_uniform_(parameter)
        for embedding in (self.src_embed, self.trg_embed):
            nn.init.zeros_(embedding.weight[PAD])

    def with_positions(self, embeddings: Tensor, counted: Tensor) -> Tensor:
        """Numbers the `counted` tokens from 1; the others take position 0."""
        positions = self.positions[counted.cumsum(dim=0) * counted]
        return self.dropout(math.sqrt(self.options.embed_dim) * embeddings + positions)

    def forward(self, src: Tensor, tgt: Tensor) -> Tensor:
        """The logits [length, batch, tgt_vocab_size] of the token that follows each one of `tgt`."""
        is_character = src < self.options.src_vocab_size - self.options.nb_attr
        embeddings = self.src_embed(src) + self.special_embeddings(is_character.long())
        padding = src.t() == PAD
        memory = self.encoder(self.with_positions(embeddings, is_character & (src != PAD)), None, padding)
        # The target needs no padding mask, as the causal one already hides what follows a sequence's end.
        states = self.decoder(
            self.with_positions(self.trg_embed(tgt), tgt != PAD),
            memory,
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(len(tgt), memory.device, memory.dtype),
            tgt_is_causal=True,
            memory_key_padding_mask=padding,
        )
        return self.final_out(states)

    def loss(self, src: Tensor, tgt: Tensor) -> Tensor:
        logits = self(src, tgt[:-1]).flatten(0, 1)
        smoothing = self.options.label_smoothing
        return nn.functional.cross_entropy(logits, tgt[1:].flatten(), ignore_index=PAD, label_smoothing=smoothing)
