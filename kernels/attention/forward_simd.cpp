// The forward pass of attention: each block of queries meets the blocks of keys that it sees, with an online softmax.
#include "kernels/attention/block_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

// A peak moves only for a score that is so much higher, which seldom comes after the first block of keys.
constexpr float kSlack = 4;

struct Space {
  Space(const AttentionProblem& problem, Arena& arena)
      : q_rows(arena.take(kBlockQueries * padded(problem.key_size))),
        q_columns(arena.take(kBlockQueries * padded(problem.key_size))),
        k(arena.take(kBlockKeys * padded(problem.key_size))),
        v(arena.take(kBlockKeys * padded(problem.value_size))),
        out(arena.take(kBlockQueries * padded(problem.value_size))),
        scores(arena.take(kBlockScores)),
        spare(arena.take(kBlockScores)),
        peaks(arena.take(kBlockQueries)),
        sums(arena.take(kBlockQueries)),
        factors(arena.take(kBlockQueries)),
        carried_out(arena.take(Carry::room(key_blocks(problem), kBlockQueries * problem.value_size))),
        carried_sums(arena.take(Carry::room(key_blocks(problem), kBlockQueries))) {}

  float* q_rows;
  float* q_columns;
  float* k;
  float* v;
  float* out;  // the sum of exp(score - peak) v so far
  float* scores;
  float* spare;
  float* peaks;    // for each query, a score that no other so far exceeds by more than kSlack
  float* sums;     // its sum of exp(score - peak)
  float* factors;  // for its row of `out`
  float* carried_out;
  float* carried_sums;
};

// What keeps `out` and `sums` from drifting over many keys.
struct Carries {
  Carry out;
  Carry sums;
};

// Shrinks what a vector of queries has from earlier blocks, but for their `sums` themselves.
void scale_rows(Rows<float> rows, int64_t first, int64_t count, int64_t size, const float* factors, Carries& carries) {
  for (int64_t i = first; i < first + count; ++i) {
    const Vec factor(factors[i]);
    for (float* row = rows.at(i); row < rows.at(i) + size; row += kLanes) store(row, factor * load(row));
    carries.out.scale(i, factors[i]);
    carries.sums.scale(i, factors[i]);
  }
}

// Turns scores into exp(score - peak) after dropout. A higher peak shrinks all that came before by exp(old - new).
void update_softmax(const Block& block, Rows<float> out, const Space& space, Carries& carries, bool is_first) {
  const Span& queries = block.queries;
  const int64_t first_key = block.keys.first;
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    const int64_t keys = block.seen(i);
    float* scores = space.scores + i;
    const Vec old_peak = load(space.peaks + i);
    Vec peak = old_peak;
    for (int64_t j = 0; j < keys; j += 2) {
      const Vec next = load(scores + smaller(j + 1, keys - 1) * kBlockQueries);
      peak = max(max(load(scores + j * kBlockQueries), next), peak);
    }
    const Mask rises = peak > old_peak + Vec(kSlack);
    peak = select(rises, peak, old_peak);

    const QueryDropout dropout(block.sequence, queries.head, queries.first + i);
    Vec sum(0);
    for (int64_t j = 0; j < keys; ++j) {
      const Vec weight = softmax_exp(load(scores + j * kBlockQueries) - peak);
      sum += weight;
      store(scores + j * kBlockQueries, dropout ? weight * dropout.factors(first_key + j) : weight);
    }

    const Vec shrink = softmax_exp(old_peak - peak);
    store(space.peaks + i, peak);
    store(space.sums + i, fma(load(space.sums + i), shrink, sum));
    if (is_first || first_set(rises) == kLanes) continue;
    store(space.factors + i, shrink);
    scale_rows(out, i, smaller(kLanes, queries.count - i), block.sequence.problem.value_size, space.factors, carries);
  }
}

// Divides by the sums, and writes the output and the log of each denominator.
void finish_queries(const AttentionArgs& args, const Sequence& sequence, const Span& queries, Rows<float> out,
                    const Space& space) {
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    const Vec sum = load(space.sums + i);
    store(space.factors + i, keep(sum != Vec(0), Vec(1) / sum));
    store(space.peaks + i, load(space.peaks + i) + log(sum));
  }
  queries.write_rows(out, space.factors, args.problem.value_size, args.out);
  for (int64_t i = 0; args.log_sum_exp && i < queries.count; ++i) {
    static_cast<float*>(args.log_sum_exp.data)[sequence.row(queries.head, queries.first + i)] = space.peaks[i];
  }
}

void attend(const AttentionArgs& args, const Sequence& sequence, const Span& queries, const Space& space, Zeros zeros) {
  const AttentionProblem& problem = args.problem;
  const Span visible = keys_seen_by(sequence, queries, queries.head / (problem.heads / problem.key_heads));
  const Rows<float> out = queries.rows_to_write(args.out, problem.value_size, visible.count > kBlockKeys, space.out);
  for (int64_t i = 0; i < queries.count; i += kLanes) {
    store(space.peaks + i, Vec(kLowest));
    store(space.sums + i, Vec(0));
  }
  if (visible.count == 0) clear(out, 0, queries.count, problem.value_size);

  Lookaheads ahead;
  if (fetches_next_head(problem, visible)) {
    ahead.add(queries.next_head(problem.q, problem.key_size, 2));
    ahead.add(visible.next_head(problem.k, problem.key_size, 2));
    ahead.add(visible.next_head(problem.v, problem.value_size, 2));
  }
  transpose_queries(queries.read_rows(problem.q, problem.key_size, false, space.q_rows), queries.count,
                    problem.key_size, static_cast<float>(problem.scale), space.q_columns);
  Carries carries = {{out.data, queries.count, problem.value_size, out.stride, space.carried_out},
                     {space.sums, queries.count, 1, 1, space.carried_sums}};
  for (int64_t done = 0; done < visible.count; done += kBlockKeys) {
    carries.out.step();
    carries.sums.step();
    const Span keys = visible.block_at(done);
    const Block block = {sequence, keys, queries, ahead, zeros};
    block.multiply_features(keys.read_rows(problem.k, problem.key_size, false, space.k), space.q_columns,
                            problem.key_size, space.scores);
    block.mask(space.scores, space.spare);
    update_softmax(block, out, space, carries, done == 0);
    block.sum_over_keys(space.scores, keys.read_rows(problem.v, problem.value_size, queries.are_many(), space.v),
                        problem.value_size, out, done > 0);
  }
  carries.out.finish();
  carries.sums.finish();
  // The last query has multiplied every value that any other has.
  if (zeros == Zeros::kMultiplied && !is_finite(out.at(queries.count - 1), problem.value_size)) {
    return attend(args, sequence, queries, space, Zeros::kSkipped);
  }
  finish_queries(args, sequence, queries, out, space);
}

}  // namespace

void attention(const Context& context, const AttentionArgs& args) {
  const AttentionProblem& problem = args.problem;
  if (is_decoding(problem)) return attend_few_queries(context, args);
  const int64_t blocks = ceil_div(problem.queries.max_length, kBlockQueries);
  const int64_t items = problem.sequences * problem.heads * blocks;
  for_each_item<Space>(context, problem, items, [&](int64_t item, const Space& space) {
    const Sequence sequence(problem, item / blocks / problem.heads);
    // The last queries see the most keys, and go first so that the threads finish together.
    const int64_t first = (blocks - 1 - item % blocks) * kBlockQueries;
    const int64_t count = smaller(kBlockQueries, sequence.queries.count - first);
    const Span queries = {sequence.queries, item / blocks % problem.heads, first, count};
    if (count > 0) attend(args, sequence, queries, space, Zeros::kMultiplied);
  });
}

}  // namespace wick::kernels::WICK_ISA
