// The KV cache of one attention layer: how it grows, and how it rounds to 16 bits.
#include <algorithm>

#include "runtime/ops/map.h"
#include "wick/nn/transformer.h"

namespace wick::nn {
namespace {

constexpr const char* kWhere = "KeyValueCache";
constexpr float kFloat16Overflow = 65520;  // the least number that rounds to infinity
constexpr int64_t kDoubledPositions = 32;

// Copies tokens of [tokens, heads, head size] to their place in [heads, room, head size]. A step of decoding does that
// twice in each layer, so it makes no views.
void copy_tokens(const Op& op, const Tensor& from, int64_t first, int64_t count, const Tensor& to, int64_t place) {
  op.run(from.dtype() == to.dtype() ? kernels::map::copy : kernels::map::convert,
         {.rank = 3,
          .sizes = {from.size(1), count, from.size(2)},
          .compute = accumulator_dtype(from.dtype()),
          .operand_count = 1,
          .operands = {{input(from) + first * from.stride(0), {from.stride(1), from.stride(0), from.stride(2)}}},
          .out = output(to) + place * to.stride(1),
          .out_strides = {to.stride(0), to.stride(1), 1}});
}

// Whether some positions of float16 [heads, room, head size] have an infinity. A GPU is not made to wait for that.
bool may_have_overflowed(const Tensor& held, int64_t first, int64_t count) {
  if (held.is_cuda()) return true;
  constexpr uint16_t kExponent = 0x7c00;
  const int64_t size = count * held.size(2);
  uint16_t found = 0;
  for (int64_t head = 0; head < held.size(0); ++head) {
    const uint16_t* bits = static_cast<const uint16_t*>(held.data_ptr()) + head * held.stride(0) + first * held.size(2);
    for (int64_t i = 0; i < size; ++i) found |= (bits[i] & kExponent) == kExponent ? 1 : 0;
  }
  return found != 0;
}

Tensor rounded_where_it_fits(const Tensor& x) { return where(abs(x) < kFloat16Overflow, x.to(kFloat16), x); }

}  // namespace

int64_t KeyValueCache::room_for(int64_t positions) {
  return positions + std::max(positions / 8, std::min(positions, kDoubledPositions));
}

// Makes `held` this cache's own, with room for `more`. Copies of a cache share their memory until then.
void KeyValueCache::make_room(Tensor& held, Shape more, const TensorOptions& options, int64_t token_dim) const {
  const int64_t needed = length_ + more[token_dim];
  if (held.defined()) {
    more[token_dim] = held.size(token_dim);
    if (more != held.sizes()) {
      more[token_dim] = needed - length_;
      fail(kWhere, "cannot add ", more, " to ", held.sizes());
    }
    if (needed <= more[token_dim] && held.dtype() == options.dtype() && is_exclusive(held)) return;
  }
  more[token_dim] = mode_ == Mode::kFixed       ? needed
                    : needed <= policy_.longest ? std::min(room_for(needed), policy_.longest)
                                                : room_for(needed);
  const Tensor larger = empty(more, options);
  if (length_ > 0) larger.narrow(token_dim, 0, length_).copy_(held.narrow(token_dim, 0, length_));
  held = larger;
}

void KeyValueCache::append(const Tensor& keys, const Tensor& values, int64_t token_dim) {
  const int64_t added = keys.size(token_dim);
  const auto extend = [&](Tensor& held, const Tensor& more) {
    make_room(held, more.sizes(), (held.defined() ? held : more).options(), token_dim);
    held.narrow(token_dim, length_, added).copy_(more);
  };
  extend(keys_, keys);
  extend(values_, values);
  length_ += added;
}

int64_t KeyValueCache::bytes_per_position() const { return length_ == 0 ? 0 : bytes() / room(); }

std::pair<Tensor, Tensor> KeyValueCache::extend(const Tensor& keys, const Tensor& values) {
  if (!keys.defined() || !values.defined() || keys.dim() < 2 || values.dim() != keys.dim() ||
      keys.size(-2) != values.size(-2)) {
    fail(kWhere, "expected as many keys as values, both [..., tokens, head size]");
  }
  if (is_grad_enabled()) fail(kWhere, "a cache can be used only with gradients off");
  append(keys, values, keys.dim() - 2);
  return {keys_.narrow(-2, 0, length_), values_.narrow(-2, 0, length_)};
}

std::pair<Tensor, Tensor> KeyValueCache::add_packed(const Tensor& keys, const Tensor& values, int64_t first,
                                                    int64_t count) {
  const Op op(kWhere, keys, Precision::kLow);
  op.check(values);
  if (keys.dim() != 3 || values.dim() != 3 || first < 0 || count < 0 ||
      count > std::min(keys.size(0), values.size(0)) - first) {
    op.fail("expected ", count, " tokens from ", first, " on in [tokens, heads, head size], got ", keys.sizes(),
            " and ", values.sizes());
  }
  if (is_grad_enabled()) op.fail("a cache can be used only with gradients off");
  const auto add = [&](Tensor& held, const Tensor& more) {
    op.check_floating(more);
    if (held.defined()) op.check(held);
    const DType given = op.dtype(more);
    const Rounding rounding = given == kFloat32 ? policy_.rounding : Rounding::kNone;
    make_room(held, {more.size(1), count, more.size(2)},
              TensorOptions(op.device()).dtype(rounding == Rounding::kFloat16 ? kFloat16 : given), 1);
    copy_tokens(op, rounding == Rounding::kWhereItFits ? rounded_where_it_fits(more) : more, first, count, held,
                length_);
    return rounding == Rounding::kFloat16 && may_have_overflowed(held, length_, count);
  };
  const bool keys_in_doubt = add(keys_, keys);
  if (const bool values_in_doubt = add(values_, values); keys_in_doubt || values_in_doubt) {
    // An infinite key may only hide its token, and an infinite value may have no weight yet. Zero times either is NaN.
    const Tensor new_keys = keys_.narrow(1, length_, count);
    const Tensor new_values = values_.narrow(1, length_, count);
    new_keys.add_(new_keys, 0);
    new_keys.add_(new_values.sizes() == new_keys.sizes() ? new_values : amax(abs(new_values), {0, 2}, true), 0);
  }
  length_ += count;
  return {keys_, values_};
}

void KeyValueCache::select(const Tensor& indices) {
  if (!keys_.defined()) return;
  if (keys_.dim() != 4) fail(kWhere, "packed sequences cannot be selected");
  const Tensor keys = index_select(keys_, 0, indices);
  values_ = index_select(values_, 0, indices);
  keys_ = keys;
}

}  // namespace wick::nn
