// The KV cache of one attention layer: how it grows, and how it rounds to 16 bits.
#include <algorithm>

#include "kernels/attention/append.h"
#include "runtime/op.h"
#include "wick/modes.h"
#include "wick/nn/transformer.h"

namespace wick::nn {
namespace {

constexpr const char* kWhere = "KeyValueCache";
constexpr float kFloat16Overflow = 65520;  // the least number that rounds to infinity
constexpr int64_t kDoubledPositions = 32;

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

void KeyValueCache::add_packed(std::span<KeyValueCache* const> caches, const Packing& packing, const Tensor& keys,
                               const Tensor& values) {
  const Op op(kWhere, keys, Precision::kLow);
  op.check_floating(keys);
  op.check_floating(values);
  if (std::ssize(caches) != packing.sequences() || keys.dim() != 3 || values.dim() != 3 ||
      keys.size(0) != packing.tokens() || values.sizes().slice(0, 2) != keys.sizes().slice(0, 2)) {
    op.fail("expected ", packing.sequences(), " caches and twice [", packing.tokens(),
            " tokens, heads, head size], got ", caches.size(), ", ", keys.sizes(), " and ", values.sizes());
  }
  if (accumulator_dtype(keys.dtype()) != accumulator_dtype(values.dtype()))
    op.fail("the dtypes differ: ", keys.dtype(), " and ", values.dtype());
  if (is_grad_enabled()) op.fail("a cache can be used only with gradients off");

  if (caches.size() > 1) {
    std::vector<KeyValueCache*> sorted(caches.begin(), caches.end());
    std::ranges::sort(sorted);
    if (std::ranges::adjacent_find(sorted) != sorted.end()) op.fail("each sequence needs a cache of its own");
  }

  std::vector<Tensor> copies;  // which the kernel reads
  std::vector<kernels::AppendArgs> calls(caches.size());
  for (size_t i = 0; i < caches.size(); ++i) {
    KeyValueCache& cache = *caches[i];
    kernels::AppendArgs& call = calls[i];
    const int64_t first = packing.offsets()[i];
    call = {packing.offsets()[i + 1] - first, keys.size(1), keys.size(2), values.size(2)};
    const auto plan = [&](const Tensor& more, Tensor& held, auto& from, auto& to) {
      if (held.defined()) op.check(held);
      const DType given = op.dtype(more);
      const Rounding rounding = given == kFloat32 ? cache.policy_.rounding : Rounding::kNone;
      cache.make_room(held, {call.heads, call.tokens, more.size(2)},
                      TensorOptions(op.device()).dtype(rounding == Rounding::kFloat16 ? kFloat16 : given), 1);
      const bool rounds = rounding == Rounding::kWhereItFits;
      if (rounds || more.stride(2) != 1) {
        const Tensor own = more.narrow(0, first, call.tokens);
        const Tensor& copy = copies.emplace_back((rounds ? rounded_where_it_fits(own) : own).contiguous());
        from = {input(copy), 0, copy.stride(1), copy.stride(0)};
      } else {
        from = {input(more) + first * more.stride(0), 0, more.stride(1), more.stride(0)};
      }
      to = {output(held) + cache.length_ * held.stride(1), 0, held.stride(0), held.stride(1)};
      call.marks_overflow |= rounding == Rounding::kFloat16;
    };
    plan(keys, cache.keys_, call.k, call.cached_k);
    plan(values, cache.values_, call.v, call.cached_v);
  }
  run_kernel_on_each(kWhere, op.device(), kernels::append_to_cache, calls);
  for (size_t i = 0; i < caches.size(); ++i) caches[i]->length_ += calls[i].tokens;
}

void KeyValueCache::select(const Tensor& indices) {
  if (!keys_.defined()) return;
  if (keys_.dim() != 4) fail(kWhere, "packed sequences cannot be selected");
  const AnomalyGuard unchecked(false);  // the room beyond length_ has never been written
  const Tensor keys = index_select(keys_, 0, indices);
  values_ = index_select(values_, 0, indices);
  keys_ = keys;
}

}  // namespace wick::nn
