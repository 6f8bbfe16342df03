"""The calls that only one of the two libraries refuses, on purpose. docs/pytorch.md lists them for users.

Each entry is a pattern for the name of the test, and one for the message. Any other lone refusal fails a test.
"""

import re

LOSSES = ".*_loss|kl_div|.*cross_entropy.*"
ATTENTION = "(scaled_dot_product_)?attention"

ONLY_WICK = [
    (f"matmul|linear|conv.*|hardtanh|relu6|(log_)?softmax|{LOSSES}", "expected a floating-point tensor"),
    (".*_pool[12]d|(un)?fold|interpolate", "expected a floating-point tensor"),
    ("einsum|embedding_renorm_|cosine_similarity|pairwise_distance", "expected a floating-point tensor"),
    ("einsum", "the dtypes differ|the sizes of .* differ"),
    ("embedding_renorm_", "index -.* is out of range"),
    ("adaptive_avg_pool2d", "expected an input"),
    ("rms_norm", "the dtypes differ: float64"),
    (ATTENTION, "the mask must be bool or floating point"),
    (LOSSES, "differ in shape"),
    (".*", "does not fit in u?int8"),
    ("index|index_put_", "a uint8 index"),
    ("gather|scatter|scatter_add", r"the index \[\] does not fit|does not fit the (input|source) \[\]"),
    ("embedding", "padding_idx"),
    ("linear", r"the bias .* does not match|a weight \[out, in\]"),
    ("conv_transpose[12]d|ConvTranspose2d", "leaves nothing of the result"),
    (ATTENTION, "cannot share"),
    # Mistakes that PyTorch does not check for.
    ("group_norm", "expected a floating-point tensor"),  # in an empty batch
    ("index_add", "out of range for size 0"),
    ("pad", "too short to circular"),
    ("batch_norm", r"evaluation needs the running|expected a weight of shape"),
    ("instance_norm", "eps must not be negative"),
    ("nll_loss|cross_entropy", "the weight .* does not match"),
    (".*", "must be from 0 to 1"),
]

ONLY_PYTORCH = [
    (".*", "not implemented for '|does not support bool"),
    (".*", "derivative for .* is not implemented"),
    (f"index_.*|gather|scatter.*|embedding|one_hot|{LOSSES}", "Expected dtype int32|Long|a long tensor"),
    (f"allclose|isclose|{LOSSES}", r"did not match \w+$|expected scalar type|Found dtype"),
    ("index_put_|group_norm", "destination dtypes match|mixed dtype"),
    ("scatter|scatter_add|pixel_shuffle", "returned an invalid gradient"),
    (ATTENTION, "Expected attn_mask dtype"),
    ("prelu", "Type promoting not supported"),
    ("tanhshrink", "with a bool tensor"),
    ("triplet_margin_loss", "margin must be greater than 0"),
    ("pad", "Padding size .* is not supported"),
]


def is_listed(entries, name, error):
    name = name.removeprefix("Tensor.")
    return any(re.fullmatch(names, name) and re.search(message, str(error)) for names, message in entries)


def wick_may_refuse(name, error):
    return is_listed(ONLY_WICK, name, error)


def pytorch_may_refuse(name, error):
    return is_listed(ONLY_PYTORCH, name, error)
