// Keeps records in small blocks. So no record needs an offset of its own, and growing never copies them all.
#include "wick/data/compact_list.h"

#include "data/varint.h"
#include "runtime/fail.h"

namespace wick::data {
namespace {

constexpr size_t kBlockRecords = 32;

}  // namespace

std::string_view Records::operator[](size_t index) const {
  if (index >= size_) fail("CompactList", "there is no item ", index, " among its ", size_);
  std::string_view rest = blocks_[index / kBlockRecords];
  for (size_t skipped = 0; skipped < index % kBlockRecords; ++skipped) take_string(rest);
  return take_string(rest);
}

void Records::push_back(std::string_view record) {
  constexpr size_t kLongestNumber = 10;
  blocks_.resize(size_ / kBlockRecords + 1);
  std::string& block = blocks_.back();
  // All memory is taken first, so that a failure leaves no half record.
  const size_t needed = block.size() + kLongestNumber + record.size();
  if (needed > block.capacity()) block.reserve(needed);
  put(block, record);
  if (++size_ % kBlockRecords == 0) block.shrink_to_fit();
}

}  // namespace wick::data
