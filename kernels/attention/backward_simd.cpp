// The backward pass of attention, which computes each block of weights again from the saved denominators.
//
// With weights p, dropout factors f and g = f (d_out . v), the scores have the gradients p (g - d_out . out).
// A task sums a key head's dk and dv over blocks of queries in a fixed order, so nothing needs to be atomic. Where
// there are few key heads, each has several tasks, whose sums are added afterwards.
#include "kernels/attention/block_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kWantedTasks = 8;

// Of all the heads that share a key head.
int64_t query_blocks(const AttentionProblem& problem) {
  return problem.heads / problem.key_heads * ceil_div(problem.queries.max_length, kBlockQueries);
}

// The tasks for each key head. They set the order of the sums, so they depend on the shape alone.
int64_t count_parts(const AttentionProblem& problem) {
  const int64_t blocks = query_blocks(problem);
  return smaller(blocks < 4 ? blocks : blocks / 2, ceil_div(kWantedTasks, problem.sequences * problem.key_heads));
}

// The room to carry a task's sums for all keys, of so many features each.
int64_t key_room(const AttentionProblem& problem, int64_t size) {
  const int64_t blocks = query_blocks(problem);
  if (Carry::room(blocks, 1) == 0) return 0;
  return Carry::room(ceil_div(blocks, count_parts(problem)), problem.keys.max_length * size);
}

struct Space {
  Space(const AttentionProblem& problem, Arena& arena)
      : q_rows(arena.take(kBlockQueries * padded(problem.key_size))),
        q_columns(arena.take(kBlockQueries * padded(problem.key_size))),
        d_out_rows(arena.take(kBlockQueries * padded(problem.value_size))),
        d_out_columns(arena.take(kBlockQueries * padded(problem.value_size))),
        k(arena.take(kBlockKeys * padded(problem.key_size))),
        v(arena.take(kBlockKeys * padded(problem.value_size))),
        weights(arena.take(kBlockScores)),
        gradients(arena.take(kBlockScores)),
        log_sums(arena.take(kBlockQueries)),
        means(arena.take(kBlockQueries)),
        dq(arena.take(kBlockQueries * padded(problem.key_size))),
        dk(arena.take(problem.keys.max_length * padded(problem.key_size))),
        dv(arena.take(problem.keys.max_length * padded(problem.value_size))),
        carried_dq(arena.take(Carry::room(key_blocks(problem), kBlockQueries * problem.key_size))),
        carried_dk(arena.take(key_room(problem, problem.key_size))),
        carried_dv(arena.take(key_room(problem, problem.value_size))) {}

  float* q_rows;
  float* q_columns;
  float* d_out_rows;
  float* d_out_columns;
  float* k;
  float* v;
  float* weights;
  float* gradients;
  float* log_sums;
  float* means;  // scale d_out . out, which is the mean of scale g under the weights
  float* dq;
  float* dk;
  float* dv;
  float* carried_dq;
  float* carried_dk;
  float* carried_dv;
};

void read_statistics(const AttentionBackwardArgs& args, const Sequence& sequence, const Span& queries,
                     Rows<const float> d_out, const Space& space) {
  const int64_t size = args.problem.value_size;
  const auto* log_sums = static_cast<const float*>(args.log_sum_exp.data);
  const int64_t last_vector = padded(queries.count) - kLanes;
  store(space.log_sums + last_vector, Vec(kInfinity));
  store(space.means + last_vector, Vec(0));
  with_known_dtype(queries.tokens.in(args.out, queries.head, queries.first), [&](Input out) {
    for (int64_t i = 0; i < queries.count; ++i) {
      Vec dot(0);
      for_each_vector(size, [&](int64_t j, int64_t lanes) {
        dot = fma(load(out, i * args.out.token_stride + j, lanes), load(d_out.at(i) + j), dot);
      });
      space.means[i] = static_cast<float>(args.problem.scale) * sum_lanes(dot);
      // A query that sees no key must get weights of 0, not exp(-infinity + infinity).
      const float log_sum = log_sums[sequence.row(queries.head, queries.first + i)];
      space.log_sums[i] = log_sum == -kInfinity ? kInfinity : log_sum;
    }
  });
}

// Turns the scores into weights after dropout, and scale d_out . v into the gradients of the products q . k.
void differentiate_softmax(const Block& block, const Space& space) {
  const int64_t first_key = block.keys.first;
  const bool skips_zeros = block.zeros == Zeros::kSkipped;  // read once, so that each case gets its own loop
  for (int64_t i = 0; i < block.queries.count; i += kLanes) {
    const QueryDropout dropout(block.sequence, block.queries.head, block.queries.first + i);
    const Vec log_sum = load(space.log_sums + i);
    const Vec mean = load(space.means + i);
    float* weights = space.weights + i;
    float* gradients = space.gradients + i;
    for (int64_t j = 0, keys = block.seen(i); j < keys; ++j, weights += kBlockQueries, gradients += kBlockQueries) {
      const Vec weight = softmax_exp(load(weights) - log_sum);
      const Vec factor = dropout ? dropout.factors(first_key + j) : Vec(1);
      if (skips_zeros) {
        // A hidden key has no weight even if the query's denominator is NaN.
        const Vec seen = keep(load(weights) != Vec(-kInfinity), weight);
        store(weights, seen * factor);
        store(gradients, keep(seen != Vec(0), seen * fma(factor, load(gradients), -mean)));
        continue;
      }
      store(weights, dropout ? weight * factor : weight);
      store(gradients, weight * (dropout ? fma(factor, load(gradients), -mean) : load(gradients) - mean));
    }
  }
}

// A task's sums for one key head. Only the first `written` rows hold anything yet.
struct KeySums {
  int64_t head;
  Rows<float> dk;
  Rows<float> dv;
  int64_t written = 0;
};

// Writes dq for a block of queries, and adds its share to dk and dv. No later block may see later keys than the first.
// Returns whether all that it multiplied was finite.
bool differentiate(const AttentionBackwardArgs& args, const Sequence& sequence, const Span& queries, KeySums& sums,
                   const Space& space, Zeros zeros) {
  const AttentionProblem& problem = args.problem;
  const int64_t key_size = problem.key_size;
  const int64_t value_size = problem.value_size;
  const Span visible = keys_seen_by(sequence, queries, sums.head);
  const bool often = visible.count > kBlockKeys;
  const Rows<const float> q = queries.read_rows(problem.q, key_size, often, space.q_rows);
  const Rows<const float> d_out = queries.read_rows(args.d_out, value_size, often, space.d_out_rows);
  const Rows<float> dq = queries.rows_to_write(args.dq, key_size, often, space.dq);
  transpose_queries(q, queries.count, key_size, static_cast<float>(problem.scale), space.q_columns);
  transpose_queries(d_out, queries.count, value_size, static_cast<float>(problem.scale), space.d_out_columns);
  read_statistics(args, sequence, queries, d_out, space);
  if (visible.count == 0) clear(dq, 0, queries.count, key_size);

  Lookaheads ahead;
  if (fetches_next_head(problem, visible)) {
    ahead.add(queries.next_head(problem.q, key_size, 5));
    ahead.add(queries.next_head(args.out, value_size, 5));
    ahead.add(queries.next_head(args.d_out, value_size, 5));
    ahead.add(visible.next_head(problem.k, key_size, 5));
    ahead.add(visible.next_head(problem.v, value_size, 5));
  }
  Carry carry(dq.data, queries.count, key_size, dq.stride, space.carried_dq);
  for (int64_t done = 0; done < visible.count; done += kBlockKeys) {
    carry.step();
    const Span keys = visible.block_at(done);
    const Block block = {sequence, keys, queries, ahead, zeros};
    const Rows<const float> k = keys.read_rows(problem.k, key_size, queries.are_many(), space.k);
    block.multiply_features(k, space.q_columns, key_size, space.weights);
    block.mask(space.weights, space.gradients);
    block.multiply_features(keys.read_rows(problem.v, value_size, false, space.v), space.d_out_columns, value_size,
                            space.gradients);
    differentiate_softmax(block, space);

    const bool adds = keys.first < sums.written;
    block.sum_over_queries(space.weights, d_out, value_size, sums.dv.from(keys.first), adds);
    block.sum_over_queries(space.gradients, q, key_size, sums.dk.from(keys.first), adds);
    block.sum_over_keys(space.gradients, k, key_size, dq, done > 0);
  }
  carry.finish();
  sums.written = larger(sums.written, visible.first + visible.count);
  queries.write_rows(dq, nullptr, key_size, args.dq);
  // The last query has multiplied every key, and the first key every query. A gradient of a score that is not finite
  // reaches each feature of its query, so one feature tells of that.
  float zero_or_nan = 0;
  for (int64_t i = 0; key_size > 0 && i < queries.count; ++i) zero_or_nan += 0 * dq.at(i)[0];
  return visible.count == 0 ||
         (zero_or_nan == 0 && is_finite(dq.at(queries.count - 1), key_size) &&
          is_finite(sums.dk.at(visible.first), key_size) && is_finite(sums.dv.at(visible.first), value_size));
}

// Takes every `parts`th block of the queries that share a key head, from the last one back, and completes `sums`.
void run_part(const AttentionBackwardArgs& args, const Sequence& sequence, int64_t part, int64_t parts, KeySums sums,
              const Space& space, Zeros zeros = Zeros::kMultiplied) {
  const AttentionProblem& problem = args.problem;
  const int64_t group = problem.heads / problem.key_heads;
  const int64_t blocks = group * ceil_div(sequence.queries.count, kBlockQueries);
  Carry dk(sums.dk.data, sequence.keys.count, problem.key_size, sums.dk.stride, space.carried_dk);
  Carry dv(sums.dv.data, sequence.keys.count, problem.value_size, sums.dv.stride, space.carried_dv);
  // Under a window, the first block does not reach the keys that later ones add to.
  if (problem.window != 0) {
    sums.written = sequence.keys.count;
    clear(sums.dk, 0, sums.written, problem.key_size);
    clear(sums.dv, 0, sums.written, problem.value_size);
  }
  // Going to and fro among the parts evens out their work under a causal mask.
  for (int64_t round = 0; round * parts < blocks; ++round) {
    const int64_t block = blocks - 1 - round * parts - (round % 2 == 0 ? part : parts - 1 - part);
    if (block < 0) break;
    const int64_t first = block / group * kBlockQueries;
    const int64_t count = smaller(kBlockQueries, sequence.queries.count - first);
    const Span queries = {sequence.queries, sums.head * group + block % group, first, count};
    dk.step();
    dv.step();
    if (!differentiate(args, sequence, queries, sums, space, zeros) && zeros == Zeros::kMultiplied) {
      return run_part(args, sequence, part, parts, {sums.head, sums.dk, sums.dv}, space, Zeros::kSkipped);
    }
  }
  dk.finish();
  dv.finish();
  clear(sums.dk, sums.written, sequence.keys.count, problem.key_size);
  clear(sums.dv, sums.written, sequence.keys.count, problem.value_size);
}

void run_in_parts(const Context& context, const AttentionBackwardArgs& args, int64_t parts) {
  const AttentionProblem& problem = args.problem;
  const int64_t items = problem.sequences * problem.key_heads;
  // Each row of dk is followed by that of dv.
  const int64_t width = padded(problem.key_size) + padded(problem.value_size);
  const int64_t part_floats = problem.keys.max_length * width;
  const Scratch<float> partial(context, items * parts * part_floats);
  for_each_item<Space>(context, problem, items * parts, [&](int64_t task, const Space& space) {
    float* sums = partial.data() + task * part_floats;
    run_part(args, Sequence(problem, task / parts / problem.key_heads), task % parts, parts,
             {task / parts % problem.key_heads, {sums, width}, {sums + padded(problem.key_size), width}}, space);
  });

  const int64_t blocks = ceil_div(problem.keys.max_length, kBlockKeys);
  context.parallel_for(items * blocks, [&](int64_t task, int /*worker*/) {
    const int64_t item = task / blocks;
    const int64_t first = task % blocks * kBlockKeys;
    const Tokens tokens(problem.keys, item / problem.key_heads);
    if (first >= tokens.count) return;
    const Span keys = {tokens, item % problem.key_heads, first, smaller(kBlockKeys, tokens.count - first)};
    float* sums = partial.data() + item * parts * part_floats + first * width;
    for (int64_t i = 0; i < keys.count * width; i += kLanes) {
      Vec sum = load(sums + i);
      for (int64_t part = 1; part < parts; ++part) sum += load(sums + part * part_floats + i);
      store(sums + i, sum);
    }
    keys.write_rows({sums, width}, nullptr, problem.key_size, args.dk);
    keys.write_rows({sums + padded(problem.key_size), width}, nullptr, problem.value_size, args.dv);
  });
}

}  // namespace

void attention_backward(const Context& context, const AttentionBackwardArgs& args) {
  const AttentionProblem& problem = args.problem;
  const int64_t items = problem.sequences * problem.key_heads;
  if (items == 0) return;
  if (const int64_t parts = count_parts(problem); parts > 1) return run_in_parts(context, args, parts);
  for_each_item<Space>(context, problem, items, [&](int64_t item, const Space& space) {
    const Sequence sequence(problem, item / problem.key_heads);
    const Span keys = {sequence.keys, item % problem.key_heads, 0, sequence.keys.count};
    const bool often = sequence.queries.count > kBlockQueries;
    const KeySums sums = {keys.head, keys.rows_to_write(args.dk, problem.key_size, often, space.dk),
                          keys.rows_to_write(args.dv, problem.value_size, often, space.dv)};
    run_part(args, sequence, 0, 1, sums, space);
    keys.write_rows(sums.dk, nullptr, problem.key_size, args.dk);
    keys.write_rows(sums.dv, nullptr, problem.value_size, args.dv);
  });
}

}  // namespace wick::kernels::WICK_ISA
