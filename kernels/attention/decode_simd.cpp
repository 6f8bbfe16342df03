// Attention of one query or a few, as in decoding. The keys and values are read in place, and the query heads that
// share them share each read.
//
// A task takes one chunk of the keys, and the chunks' results are merged at the end, as in FlashDecoding. Chunks and
// lanes start at fixed keys, and a hidden key adds an exact zero. So a query's bits depend neither on the threads nor
// on the other queries.
#include "kernels/attention/block_simd.h"
#include "kernels/invariance.h"
#include "kernels/simd/compensated.h"
#include "kernels/simd/products.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kChunkKeys = kChain;
constexpr int kRows = kLanes == 16 ? 4 : 3;  // of a tile. A row is one query of one head.
constexpr int kColumns = 4;                  // of a tile: keys, or vectors of a value
constexpr int64_t kAheadKeys = 32;

// What a chunk gives for a row: its sum of exp(score - peak) v, then that peak and the sum of exp(score - peak).
WICK_INLINE int64_t partial_floats(const AttentionProblem& problem) { return round_up(problem.value_size, 16) + 16; }

struct Space {
  Space(const AttentionProblem& problem, Arena& arena)
      : q(arena.take(kRows * padded(problem.key_size))),
        bias(arena.take(kChunkKeys + kLanes)),
        weights(arena.take(kRows * kChunkKeys)),
        partials(arena.take(kRows * partial_floats(problem))) {}

  float* q;
  float* bias;
  float* weights;   // [kRows, kChunkKeys]
  float* partials;  // if there is only one chunk
};

// The keys or the values of a chunk.
struct Stream {
  WICK_INLINE void fetch_token(int64_t token) const {
    const int64_t bytes = element_size(values.dtype);
    for (int64_t at = 0; at < size * bytes; at += kCacheLine) fetch(values.data, token * stride * bytes + at);
  }

  Input values;
  int64_t stride;
  int64_t size;
};

// Some rows, and the keys from `first` up to `end` of a chunk, which are those that any of them sees.
struct Part {
  Stream k;
  Stream v;
  int64_t first;
  int64_t end;
  bool fetches;  // Between two steps the weights push the cache out to memory, in runs too short for the hardware.
  const float* q;
  float* weights;
  float* partials;
  int64_t partials_stride;
};

// weights = q k^T
template <int Rows>
[[gnu::flatten, gnu::noinline]] void multiply_keys(const Part part) {
  const int64_t size = part.k.size;
  const int64_t whole = size / kLanes * kLanes;
  with_known_dtype(part.k.values, [&](Input k) {
    for (int64_t key = part.first / kColumns * kColumns; key < part.end; key += kColumns) {
      for (int64_t next = key + kAheadKeys; part.fetches && next < key + kAheadKeys + kColumns; ++next) {
        next < part.end ? part.k.fetch_token(next)
                        : part.v.fetch_token(part.first + next - larger(part.end, kAheadKeys));
      }
      int64_t starts[kColumns];
      WICK_UNROLL
      for (int j = 0; j < kColumns; ++j) starts[j] = smaller(key + j, part.end - 1) * part.k.stride;
      Tile<Rows, kColumns> tile;
      const auto add = [&](int64_t p, auto features_of) {
        Vec q[Rows];
        WICK_UNROLL
        for (int i = 0; i < Rows; ++i) q[i] = in_register(load(part.q + i * padded(size) + p));
        WICK_UNROLL
        for (int j = 0; j < kColumns; ++j) {
          const Vec features = in_register(features_of(j));
          WICK_UNROLL
          for (int i = 0; i < Rows; ++i) tile.sums[i][j] = fma(q[i], features, tile.sums[i][j]);
        }
      };
      if (whole < size) {
        Vec tails[kColumns];
        for (int j = 0; j < kColumns; ++j) tails[j] = load(k, starts[j] + whole, size - whole);
        tile.clear();
        add(whole, [&](int j) { return tails[j]; });
      } else {
        tile.clear();
      }
#pragma GCC unroll 1
      for (int64_t p = 0; p < whole; p += kLanes) add(p, [&](int j) { return load(k, starts[j] + p); });
      WICK_UNROLL
      for (int i = 0; i < Rows; ++i) store_sums(part.weights + i * kChunkKeys + key, tile.sums[i]);
    }
  });
}

// Some columns of partials = weights v. Each sum is one chain of FMAs over the keys.
template <int Rows, int Vectors>
WICK_INLINE void multiply_columns(const Part& part, Input v, int64_t column, int64_t lanes) {
  Tile<Rows, Vectors> tile;
  tile.clear();
  const int64_t last_to_fetch = part.fetches && column == 0 ? part.end - kAheadKeys : 0;
  for (int64_t key = part.first; key < part.end; ++key) {
    if (key < last_to_fetch) part.v.fetch_token(key + kAheadKeys);
    Vec weights[Rows];
    WICK_UNROLL
    for (int i = 0; i < Rows; ++i) weights[i] = Vec(part.weights[i * kChunkKeys + key]);
    WICK_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      const Vec features = in_register(load(v, key * part.v.stride + column + j * kLanes, lanes));
      WICK_UNROLL
      for (int i = 0; i < Rows; ++i) tile.sums[i][j] = fma(weights[i], features, tile.sums[i][j]);
    }
  }
  tile.write(part.partials + column, part.partials_stride);
}

template <int Rows>
[[gnu::flatten, gnu::noinline]] void multiply_values(const Part part) {
  const int64_t size = part.v.size;
  int64_t column = 0;
  with_known_dtype(part.v.values, [&](Input v) {
    for (; column + kColumns * kLanes <= size; column += kColumns * kLanes)
      multiply_columns<Rows, kColumns>(part, v, column, kLanes);
    for (; column + kLanes <= size; column += kLanes) multiply_columns<Rows, 1>(part, v, column, kLanes);
  });
  if (column < size) multiply_columns<Rows, 1>(part, part.v.values, column, size - column);
}

// The same for a row that did not come out finite, as Zeros::kSkipped.
void multiply_seen_values(const Part& part, const float* weights, float* partial) {
  for (int64_t i = 0; i < part.v.size; i += kLanes) {
    Vec sum(0);
    for (int64_t key = part.first; key < part.end; ++key) {
      if (weights[key] == 0) continue;
      sum = fma(Vec(weights[key]), load(part.v.values, key * part.v.stride + i, smaller(kLanes, part.v.size - i)), sum);
    }
    store(partial + i, sum);
  }
}

struct Products {
  void (*keys)(Part);
  void (*values)(Part);
};

template <int Rows = kRows>
WICK_INLINE Products products_for(int64_t rows) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return products_for<Rows - 1>(rows);
  }
  return {multiply_keys<Rows>, multiply_values<Rows>};
}

struct Row {
  const Sequence& sequence;
  int64_t head;
  int64_t query;
};

// Turns a row's products with the chunk that begins at the key `start` into exp(score - peak) after dropout.
void softmax(const Row& row, int64_t start, const Part& part, float* weights, float* bias, float* peak_and_sum) {
  const AttentionProblem& problem = row.sequence.problem;
  const int64_t begin = part.first / kLanes * kLanes;
  const int64_t first = smaller(kChunkKeys, larger(0, row.sequence.first_key(row.query) - start));
  const int64_t end = smaller(kChunkKeys, larger(0, row.sequence.end_of_keys(row.query) - start));
  if (const ScoreBias& given = problem.bias; given.values) {
    pack_rows({given.values + row.sequence.bias_index(row.head, row.query, start + begin), 0, given.key_stride}, 1,
              part.end - begin, bias + begin, 0);
  }
  const Vec scale(problem.scale);
  Vec peaks(kLowest);
  for (int64_t j = begin; j < part.end; j += kLanes) {
    Vec score = load(weights + j) * scale;
    if (problem.bias.values) score = add_bias(score, load(bias + j));
    if (j < first) score = select(first_lanes(smaller(kLanes, first - j)), Vec(-kInfinity), score);
    if (j + kLanes > end) score = select(first_lanes(larger(0, end - j)), score, Vec(-kInfinity));
    store(weights + j, score);
    peaks = max(score, peaks);
  }
  const float peak = max_lanes(peaks);
  const int64_t mask_start = row.sequence.row(row.head, row.query) * problem.keys.max_length + start;
  Vec sums(0);
  for (int64_t j = begin; j < part.end; j += kLanes) {
    const Vec weight = softmax_exp(load(weights + j) - Vec(peak));
    sums += weight;
    store(weights + j, problem.dropout ? weight * dropout_factors(problem.dropout, mask_start + j) : weight);
  }
  peak_and_sum[0] = peak;
  peak_and_sum[1] = sum_lanes(sums);
}

// Merges the partials of a row, which lie side by side, in the first of them, and writes the result.
void finish(const AttentionArgs& args, const Row& row, float* partials, int64_t count) {
  const int64_t stride = partial_floats(args.problem);
  const int64_t size = padded(args.problem.value_size);
  float peak = count == 0 ? kLowest : partials[size];
  float sum = count == 0 ? 0 : partials[size + 1];
  if (count == 0) std::memset(partials, 0, size * sizeof(float));
  if (count > 1) {
    for (int64_t c = 1; c < count; ++c) peak = partials[c * stride + size] > peak ? partials[c * stride + size] : peak;
    double total = 0;
    for (float* at = partials + size; at < partials + count * stride; at += stride) {
      at[0] = max_lanes(softmax_exp(Vec(at[0] - peak)));
      total += static_cast<double>(at[0]) * at[1];
    }
    sum = static_cast<float>(total);
    for (int64_t i = 0; i < size; i += kLanes) {
      Compensated sums = {};
      for (const float* at = partials; at < partials + count * stride; at += stride) {
        if (at[size] != 0) sums += Vec(at[size]) * load(at + i);
      }
      store(partials + i, sums.sum);
    }
  }
  const float factor = sum == 0 ? 0 : 1 / sum;
  const Span query = {row.sequence.queries, row.head, row.query, 1};
  query.write_rows({partials, 0}, &factor, args.problem.value_size, args.out);
  if (args.log_sum_exp)
    static_cast<float*>(args.log_sum_exp.data)[row.sequence.row(row.head, row.query)] = peak + logf(sum);
}

// The rows of one sequence that share a key head, query by query.
struct Group {
  Group(const AttentionProblem& problem, int64_t index)
      : sequence(problem, index / problem.key_heads),
        key_head(index % problem.key_heads),
        heads(problem.heads / problem.key_heads),
        rows(sequence.queries.count * heads),
        first_chunk(sequence.first_key(0) / kChunkKeys) {}

  WICK_INLINE Row row(int64_t i) const { return {sequence, key_head * heads + i % heads, i / heads}; }

  Sequence sequence;
  int64_t key_head;
  int64_t heads;
  int64_t rows;
  int64_t first_chunk;
};

// Writes each row's partial, `stride` apart. With no `partials` this is the only chunk, and it finishes the rows.
void attend(const AttentionArgs& args, const Group& group, int64_t chunk, const Space& space, float* partials,
            int64_t stride) {
  const AttentionProblem& problem = args.problem;
  const Sequence& sequence = group.sequence;
  const int64_t start = (group.first_chunk + chunk) * kChunkKeys;
  if (group.rows == 0 || (chunk > 0 && start >= sequence.keys.count)) return;
  const int64_t height = ceil_div(group.rows, ceil_div(group.rows, kRows));
  for (int64_t top = 0; top < group.rows; top += height) {
    const int64_t rows = smaller(height, group.rows - top);
    const Part part = {
        .k = {sequence.keys.in(problem.k, group.key_head, start), problem.k.token_stride, problem.key_size},
        .v = {sequence.keys.in(problem.v, group.key_head, start), problem.v.token_stride, problem.value_size},
        .first = larger(0, sequence.first_key(group.row(top).query) - start),
        .end = smaller(kChunkKeys, sequence.end_of_keys(group.row(top + rows - 1).query) - start),
        .fetches = top == 0,
        .q = space.q,
        .weights = space.weights,
        .partials = partials != nullptr ? partials + top * stride : space.partials,
        .partials_stride = stride};
    const bool sees_keys = part.first < part.end;
    if (sees_keys) {
      for (int64_t i = 0; i < rows; ++i) {
        const Row row = group.row(top + i);
        pack_rows({sequence.queries.in(problem.q, row.head, row.query), 0, 1}, 1, problem.key_size,
                  space.q + i * padded(problem.key_size), 0);
      }
      products_for(rows).keys(part);
      for (int64_t i = 0; i < rows; ++i) {
        softmax(group.row(top + i), start, part, space.weights + i * kChunkKeys, space.bias,
                part.partials + i * stride + padded(problem.value_size));
      }
      products_for(rows).values(part);
    }
    for (int64_t i = 0; i < rows; ++i) {
      float* partial = part.partials + i * stride;
      if (sees_keys && !is_finite(partial, problem.value_size))
        multiply_seen_values(part, space.weights + i * kChunkKeys, partial);
      if (partials == nullptr) finish(args, group.row(top + i), partial, sees_keys ? 1 : 0);
    }
  }
}

}  // namespace

bool is_decoding(const AttentionProblem& problem) {
  const int64_t queries = problem.queries.max_length;
  const bool follows_cache = problem.causal == Causal::kBottomRight && queries < problem.keys.max_length;
  return queries == 1 || (follows_cache && queries <= kInvariantRows);
}

void attend_few_queries(const Context& context, const AttentionArgs& args) {
  const AttentionProblem& problem = args.problem;
  const int64_t groups = problem.sequences * problem.key_heads;
  if (groups == 0) return;
  int64_t chunks = larger(1, ceil_div(problem.keys.max_length, kChunkKeys));
  if (problem.window > 0)
    chunks = smaller(chunks, ceil_div(problem.window + problem.queries.max_length, kChunkKeys) + 1);
  const int64_t stride = chunks * partial_floats(problem);
  if (chunks == 1) {
    return for_each_item<Space>(context, problem, groups, [&](int64_t item, const Space& space) {
      attend(args, Group(problem, item), 0, space, nullptr, stride);
    });
  }

  const int64_t rows = problem.queries.max_length * problem.heads / problem.key_heads;
  const Scratch<float> partials(context, groups * rows * stride);
  const auto partial = [&](int64_t group, int64_t row, int64_t chunk) {
    return partials.data() + (group * rows + row) * stride + chunk * partial_floats(problem);
  };
  // The last chunks are the shortest, so the threads finish together.
  for_each_item<Space>(context, problem, chunks * groups, [&](int64_t item, const Space& space) {
    const int64_t index = take(item, groups);
    attend(args, Group(problem, index), item, space, partial(index, 0, item), stride);
  });
  context.parallel_ranges(groups, rows_per_task(rows * stride), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Group group(problem, index);
      for (int64_t i = 0; i < group.rows; ++i) {
        const Row row = group.row(i);
        const int64_t first = group.sequence.first_key(row.query);
        const int64_t last = group.sequence.end_of_keys(row.query) - 1;
        const int64_t count = first <= last ? last / kChunkKeys - first / kChunkKeys + 1 : 0;
        finish(args, row, partial(index, i, count == 0 ? 0 : first / kChunkKeys - group.first_chunk), count);
      }
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
