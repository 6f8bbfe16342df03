// A tensor is a block of memory and a rule for walking it. A view changes only the rule.
#include <wick/wick.h>

#include <iomanip>
#include <iostream>

using namespace wick;

namespace {

// Finds element (i, j) as every kernel does.
int64_t element(const Tensor& x, int64_t i, int64_t j) {
  const int64_t* first = x.data_ptr<int64_t>();  // the block's start, plus the offset
  return first[i * x.stride(0) + j * x.stride(1)];
}

// Prints a matrix's layout and its values, and says whether element() found them.
bool show(const char* name, const Tensor& x) {
  std::cout << std::left << std::setw(24) << name << "sizes " << x.sizes() << "  strides " << x.strides() << "  offset "
            << x.storage_offset() << " ";
  bool right = true;
  for (int64_t i = 0; i < x.size(0); ++i) {
    std::cout << " |";
    for (int64_t j = 0; j < x.size(1); ++j) {
      std::cout << ' ' << element(x, i, j);
      right &= element(x, i, j) == x[i][j].item<int64_t>();
    }
  }
  std::cout << '\n';
  return right;
}

}  // namespace

int main() {
  const Tensor x = arange(6).view({2, 3});
  bool right = show("x", x);
  right &= show("x.t()", x.t());
  right &= show("x.narrow(1, 1, 2)", x.narrow(1, 1, 2));
  right &= show("x[1].expand({2, 3})", x[1].expand({2, 3}));
  right &= show("x.t().contiguous()", x.t().contiguous());

  x.t()[2].fill_(9);  // a row of the transpose is a column of x
  right &= show("x, after the fill", x);

  try {
    x.t().view({6});
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
    return right ? 0 : 1;
  }
  return 1;
}
