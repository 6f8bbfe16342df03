// The variants of attention.
#include "kernels/attention/variants.h"

namespace wick::kernels {
namespace {

constexpr Variant<AttentionArgs> kForward[] = {{Backend::kReference, reference::attention}};
constexpr Variant<AttentionBackwardArgs> kBackward[] = {{Backend::kReference, reference::attention_backward}};

}  // namespace

constinit const Kernel<AttentionArgs> attention = {"attention", kForward};
constinit const Kernel<AttentionBackwardArgs> attention_backward = {"attention_backward", kBackward};

}  // namespace wick::kernels
