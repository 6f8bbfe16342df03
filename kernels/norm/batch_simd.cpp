// SIMD batch normalization. Each direction makes one pass to take two sums of each channel, and one to write its
// result.
#include "kernels/norm/pieces_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

struct Sums {
  double first;
  double second;
};

// Two sums of each channel, in double precision. They start at zero.
class Totals {
 public:
  Totals(const Context& context, int64_t channels) : context_(context), totals_(context, channels) {
    std::memset(totals_.data(), 0, channels * sizeof(Sums));
  }

  // Calls body(piece, work, sums) to add a piece's share to `sums`, with three rows of floats to work in. The shares
  // are added up in order, so the totals do not depend on which thread took which piece.
  template <class Body>
  void add(const Pieces& pieces, const Body& body) const {
    const int64_t channels = pieces.channels();
    const int64_t room = 3 * pieces.width() + 1024;  // the gap keeps a core from prefetching another's rows
    const Scratch<float> work(context_, context_.workers() * room);
    const Scratch<Sums> shares(context_, pieces.count() * channels);
    pieces.share_out(context_, [&](int64_t index, int worker) {
      for (int64_t k = 0; k < channels; ++k) shares[index * channels + k] = {0, 0};
      body(pieces[index], work.data() + worker * room, shares.data() + index * channels);
    });
    for (int64_t index = 0; index < pieces.count(); ++index) {
      Sums* totals = totals_.data() + pieces[index].channel;
      for (int64_t k = 0; k < channels; ++k) {
        totals[k].first += shares[index * channels + k].first;
        totals[k].second += shares[index * channels + k].second;
      }
    }
  }

  const Sums& operator[](int64_t channel) const { return totals_[channel]; }

 private:
  const Context& context_;
  Scratch<Sums> totals_;
};

// A piece's part of the tables of the statistics. The two directions share it, so they agree on where ReLU gives 0.
struct Affine {
  const float* mean;
  const float* scale;
  const float* bias;

  WICK_INLINE Vec centre(Vec x, int64_t column) const { return x - load(mean + column); }
  WICK_INLINE Vec apply(Vec centred, int64_t column) const {
    return fma(centred, load(scale + column), load(bias + column));
  }
  WICK_INLINE Vec undo_relu(Vec dy, Vec centred, int64_t column) const {
    return select(apply(centred, column) <= Vec(0), Vec(0), dy);
  }
};

// Rows of one float for each channel, laid out as the columns of the pieces are.
class Tables {
 public:
  Tables(const Context& context, const Pieces& pieces, const void* values, int64_t rows, int64_t channels)
      : width_(pieces.width()), size_(pieces.table_size()), tables_(context, rows * size_) {
    for (int64_t r = 0; r < rows; ++r) {
      pieces.fill_table(static_cast<const float*>(values) + r * channels, tables_.data() + r * size_);
    }
  }

  const float* row(int64_t r, const Piece& piece) const { return tables_.data() + r * size_ + piece.channel * width_; }
  Affine affine(const Piece& piece) const {
    return {row(kMeanRow, piece), row(kScaleRow, piece), row(kBiasRow, piece)};
  }

 private:
  int64_t width_;
  int64_t size_;
  Scratch<float> tables_;
};

WICK_INLINE Vec median(Vec a, Vec b, Vec c) { return max(min(a, b), min(max(a, b), c)); }

// mean(x^2) - mean(x)^2 cancels when the mean is large. So floats only sum the distances from a typical row of the
// piece, and their squares. Doubles then turn those into distances from `origins`, one for each channel.
void add_moments(const Pieces& pieces, Input values, int64_t size, const double* origins, float* work, Sums* sums) {
  const int64_t width = pieces.width();
  float* typical = work + 2 * width;
  with_known_dtype(values, [=](Input x) {
    const int64_t gap = (size / width - (size >= width ? 1 : 0)) / 2 * width;
    for_each_vector(smaller(size, width), [=](int64_t i, int64_t n) {
      store(typical + i, median(load(x, i, n), load(x, i + gap, n), load(x, i + 2 * gap, n)));
    });
    sum_columns(size, width, work, [=](int64_t i, int64_t column, int64_t n, Vec& sum, Vec& squares) {
      const Vec distance = pad(load(x, i, n) - load(typical + column), n, 0);
      sum += distance;
      squares = fma(distance, distance, squares);
    });
  });
  const int64_t whole_rows = size / width;
  pieces.for_each_column([=](int64_t column, int64_t k) {
    if (column >= size) return;
    const auto rows = static_cast<double>(whole_rows + (whole_rows * width + column < size ? 1 : 0));
    const double shift = typical[column] - origins[k];
    sums[k].first += work[column] + rows * shift;
    sums[k].second += work[width + column] + shift * (2.0 * work[column] + rows * shift);
  });
}

void settle_from_batch(const Context& context, const BatchNormArgs& args, const Pieces& pieces) {
  const BatchNormProblem& p = args.problem;
  const Scratch<double> origins(context, p.channels);
  for (int64_t c = 0; c < p.channels; ++c) origins[c] = p.x[c * p.inner];
  const Totals totals(context, p.channels);
  totals.add(pieces, [&](const Piece& piece, float* work, Sums* sums) {
    add_moments(pieces, p.x + piece.start, piece.size, origins.data() + piece.channel, work, sums);
  });
  const auto count = static_cast<double>(p.outer * p.inner);
  for (int64_t c = 0; c < p.channels; ++c) {
    const double shift = totals[c].first / count;
    const double variance = totals[c].second / count - shift * shift;
    settle_channel(args, c, origins[c] + shift, variance < 0 ? 0 : variance);
  }
}

void normalize(const BatchNormArgs& args, const Piece& piece, int64_t width, Affine affine) {
  const Vec lowest(args.problem.relu ? 0 : -kInfinity);
  with_known_dtype(args.problem.x + piece.start, [&](Input x) {
    const Input residual = {args.residual ? (args.residual + piece.start).data : nullptr, x.dtype};
    const Output y = {(args.y + piece.start).data, x.dtype};
    sweep(piece.size, width, [=](int64_t i, int64_t column, int64_t n) {
      const Vec value = max(lowest, affine.apply(affine.centre(load(x, i, n), column), column));
      store(y, i, residual ? value + load(residual, i, n) : value, n);
    });
  });
}

// Adds up g and g (x - mean).
void add_gradients(const BatchNormBackwardArgs& args, const Pieces& pieces, const Piece& piece, Affine affine,
                   float* work, Sums* sums) {
  const int64_t width = pieces.width();
  const bool relu = args.problem.relu;
  with_known_dtype(args.problem.x + piece.start, [&](Input x) {
    const Input dy = {(args.dy + piece.start).data, x.dtype};
    sum_columns(piece.size, width, work, [=](int64_t i, int64_t column, int64_t n, Vec& sum_g, Vec& sum_gx) {
      const Vec centred = affine.centre(load(x, i, n), column);
      const Vec g = relu ? affine.undo_relu(load(dy, i, n), centred, column) : load(dy, i, n);
      sum_g += g;
      sum_gx = fma(g, centred, sum_gx);
    });
  });
  pieces.for_each_column([=](int64_t column, int64_t k) {
    sums[k].first += work[column];
    sums[k].second += work[width + column];
  });
}

// dx = (g + offset + (x - mean) slope) scale, where the two terms in the middle are for training alone.
void write_dx(const BatchNormBackwardArgs& args, const Piece& piece, int64_t width, Affine affine, const float* offset,
              const float* slope) {
  const bool relu = args.problem.relu;
  const bool training = args.problem.training;
  with_known_dtype(args.problem.x + piece.start, [&](Input x) {
    const Input dy = {(args.dy + piece.start).data, x.dtype};
    const Output dx = {(args.dx + piece.start).data, x.dtype};
    sweep(piece.size, width, [=](int64_t i, int64_t column, int64_t n) {
      const Vec centred = affine.centre(load(x, i, n), column);
      Vec g = relu ? affine.undo_relu(load(dy, i, n), centred, column) : load(dy, i, n);
      if (training) g = fma(centred, load(slope + column), g + load(offset + column));
      store(dx, i, g * load(affine.scale + column), n);
    });
  });
}

}  // namespace

void batch_norm(const Context& context, const BatchNormArgs& args) {
  const BatchNormProblem& p = args.problem;
  const Pieces pieces(p);
  if (p.training) settle_from_batch(context, args, pieces);
  for (int64_t c = 0; !p.training && c < p.channels; ++c) settle_channel(args, c, 0, 0);

  const Tables tables(context, pieces, args.statistics.data, kBiasRow + 1, p.channels);
  pieces.share_out(context, [&](int64_t index, int /*worker*/) {
    const Piece piece = pieces[index];
    normalize(args, piece, pieces.width(), tables.affine(piece));
  });
}

void batch_norm_backward(const Context& context, const BatchNormBackwardArgs& args) {
  const BatchNormProblem& p = args.problem;
  const Pieces pieces(p);
  const Tables tables(context, pieces, args.statistics.data, kBiasRow + 1, p.channels);
  const Totals totals(context, p.channels);
  if (p.training || args.d_parameters) {
    totals.add(pieces, [&](const Piece& piece, float* work, Sums* sums) {
      add_gradients(args, pieces, piece, tables.affine(piece), work, sums);
    });
  }

  const auto count = static_cast<double>(p.outer * p.inner);
  const Scratch<float> terms(context, 2 * p.channels);
  for (int64_t c = 0; c < p.channels; ++c) {
    const double factor = static_cast<const float*>(args.statistics.data)[kFactorRow * p.channels + c];
    terms[c] = static_cast<float>(-totals[c].first / count);
    terms[p.channels + c] = static_cast<float>(-totals[c].second * factor * factor / count);
    if (!args.d_parameters) continue;
    args.d_parameters.set(c, totals[c].second * factor);
    args.d_parameters.set(p.channels + c, totals[c].first);
  }
  if (!args.dx) return;

  const Tables corrections(context, pieces, terms.data(), 2, p.channels);
  pieces.share_out(context, [&](int64_t index, int /*worker*/) {
    const Piece piece = pieces[index];
    write_dx(args, piece, pieces.width(), tables.affine(piece), corrections.row(0, piece), corrections.row(1, piece));
  });
}

}  // namespace wick::kernels::WICK_ISA
