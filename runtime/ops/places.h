// Reads and writes the slices of a strided tensor at listed places. Every op that indexes by tensors is one of these,
// and so takes time and memory for those slices alone.
#pragma once

#include <vector>

#include "runtime/op.h"

namespace wick {

// An array of places in the adjacent dimensions of a table from `dim` on.
struct Places {
  int64_t dim = 0;
  Shape shape;
  std::vector<Tensor> positions;  // for each of those dimensions: int64, in range, and broadcast to `shape`

  // The dimension after them.
  int64_t end() const { return dim + std::ssize(positions); }
  // The shape of the slices: the table's, with `shape` for those dimensions.
  Shape picked_shape(const Shape& table) const;
};

// The slices at the places. With one dimension, slice `frozen` of the table gets no gradient.
Tensor pick_slices(const Op& op, const Tensor& table, const Places& places, int64_t frozen = -1);

// Each writes slices of the picked shape into `values`, which holds those of `table` outside the graph, and returns it
// as a function of both. An undefined table stands for constants.
using WriteSlices = Tensor(const Op& op, const Tensor& values, const Tensor& table, const Places& places,
                           const Tensor& slices);
WriteSlices add_slices;
WriteSlices copy_slices;  // of several in one place, the last stays

// Writes into a row-major copy of the table.
Tensor write_to_copy(const Op& op, WriteSlices& write, const Tensor& table, const Places& places, const Tensor& slices);

// Writes into the table itself, and touches none of its other elements.
void write_in_place(const Op& op, WriteSlices& write, const Tensor& table, Places places, const Tensor& slices);

}  // namespace wick
