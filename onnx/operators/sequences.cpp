// Operators on sequences of tensors and on optional values. An optional value that is present is just that value.
#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

void check_length(int64_t length) {
  if (length > kLongestSequence) stop("a sequence has at most ", kLongestSequence, " tensors, not ", length);
}

// The position that input `i` names, from 0 to `last`. Without one, that is `last`.
int64_t position_at(const Call& c, size_t i, int64_t last) {
  const int64_t length = std::ssize(c.sequence(0));
  const int64_t position = c.has(i) ? integer_at(c, i) : last;
  if (position < -length || position > last) stop("a sequence of ", length, " tensors has no position ", position);
  return position < 0 ? position + length : position;
}

Run prepare_empty(Setup& node) {
  node.dtype("dtype", kFloat32);
  return [](Call& c) { c.set(std::vector<Tensor>()); };
}

void construct(Call& c) { c.set(c.tensors()); }
void length(Call& c) { c.set(tensor(std::ssize(c.sequence(0)))); }
void at(Call& c) { c.set(c.sequence(0)[position_at(c, 1, std::ssize(c.sequence(0)) - 1)]); }

void insert(Call& c) {
  std::vector<Tensor> sequence = c.sequence(0);
  check_length(std::ssize(sequence) + 1);
  sequence.insert(sequence.begin() + position_at(c, 2, std::ssize(sequence)), c[1]);
  c.set(std::move(sequence));
}

void erase(Call& c) {
  std::vector<Tensor> sequence = c.sequence(0);
  sequence.erase(sequence.begin() + position_at(c, 1, std::ssize(sequence) - 1));
  c.set(std::move(sequence));
}

Run prepare_split(Setup& node) {
  return [given = node.integer("axis", 0), keeps = node.flag("keepdims", true)](Call& c) {
    const Tensor x = c[0];
    const int64_t axis = axis_in(given, x.dim());
    if (c.has(1) && !shape_of(c, 1).empty()) {
      check_length(shape_of(c, 1).numel());
      return c.set(x.split_with_sizes(c.integers(1), axis));
    }
    const int64_t each = c.has(1) ? integer_at(c, 1) : 1;
    if (each < 1) stop("the length of a part must be positive, not ", each);
    if (x.size(axis) == 0) return c.set(std::vector<Tensor>());
    check_length((x.size(axis) - 1) / each + 1);
    c.set(c.has(1) || keeps ? x.split(each, axis) : x.unbind(axis));
  };
}

Run prepare_concat(Setup& node) {
  return [axis = node.integer("axis"), is_new = node.flag("new_axis")](Call& c) {
    std::vector<Tensor> pieces = on_one_device(c.sequence(0));
    for (Tensor& piece : pieces) piece = is_new ? piece.unsqueeze(axis) : piece;
    c.set(join(std::move(pieces), axis));
  };
}

bool is_present(const Call& c) { return c.has(0) && (c.value(0).tensor.defined() || c.value(0).sequence); }

Run prepare_optional(Setup& node) {
  node.skip("type");  // values carry their types, and an empty one needs none
  return [](Call& c) { c.set(c.has(0) ? c.value(0) : Value()); };
}

void has_element(Call& c) { c.set(tensor(is_present(c))); }

void get_element(Call& c) {
  if (!is_present(c)) stop("the optional value is empty");
  c.set(c.value(0));
}

}  // namespace

WICK_ONNX_OPERATOR(ConcatFromSequence, 11, {1}, prepare_concat);
WICK_ONNX_OPERATOR(Optional, 15, {0, 1}, prepare_optional);
WICK_ONNX_OPERATOR(OptionalGetElement, 15, {1}, plain<get_element>);
WICK_ONNX_OPERATOR(OptionalHasElement, 15, {0, 1}, plain<has_element>);
WICK_ONNX_OPERATOR(SequenceAt, 11, {2}, plain<at>);
WICK_ONNX_OPERATOR(SequenceConstruct, 11, {1, kMany}, plain<construct>);
WICK_ONNX_OPERATOR(SequenceEmpty, 11, {0}, prepare_empty);
WICK_ONNX_OPERATOR(SequenceErase, 11, {1, 2}, plain<erase>);
WICK_ONNX_OPERATOR(SequenceInsert, 11, {2, 3}, plain<insert>);
WICK_ONNX_OPERATOR(SequenceLength, 11, {1}, plain<length>);
WICK_ONNX_OPERATOR(SplitToSequence, 11, {1, 2}, prepare_split);

}  // namespace wick::onnx
