// The weight's gradient by Winograd's algorithm: at each point, the sum over all tiles of y's gradient times x.
//
// The tiles are taken in batches. Each is spread, and then adds to the taps of every block of the weight. All threads
// share a batch if the weight has enough blocks. Otherwise the tiles are cut into slices, by the shape alone, and the
// slices' sums are added in order.
#include "kernels/carry.h"
#include "kernels/conv/variants.h"
#include "kernels/conv/winograd/transforms_simd.h"

namespace wick::kernels::WICK_ISA::winograd {
namespace {

constexpr int64_t kSharedBatch = 64;  // of tiles
constexpr int64_t kOwnBatch = 32;
constexpr int64_t kBlocksToShare = 16;
constexpr int64_t kMostSlices = 16;
constexpr int64_t kSide = kTileColumns;  // of a block, in inputs and in outputs
constexpr int64_t kRowFloats = kTaps * kSide;
constexpr int64_t kBlockFloats = kSide * kRowFloats;
constexpr Points kSums = {kSide, kSide};

class Gradient {
 public:
  Gradient(const ConvArgs& args, int64_t down, int64_t across)
      : args_(args),
        x_{args.shape.rows.input,    args.shape.columns.input,   args.shape.in_channels, down, across,
           -args.shape.rows.padding, -args.shape.columns.padding},
        y_{args.shape.rows.output, args.shape.columns.output, args.shape.out_channels, down, across},
        x_panels_(ceil_div(x_.channels, kSide)),
        y_panels_(ceil_div(y_.channels, kSide)) {}

  int64_t tiles() const { return args_.shape.batch * y_.tiles_down * y_.tiles_across; }
  int64_t panels() const { return x_panels_ + y_panels_; }
  int64_t blocks() const { return x_panels_ * y_panels_; }

  void spread(Range tiles, int64_t panel, const Points& batch) const {
    if (panel < x_panels_)
      return spread_windows(args_.x, x_, tiles, part(panel, kSide, x_.channels), batch.block(panel));
    spread_tiles(args_.y, y_, tiles, part(panel - x_panels_, kSide, y_.channels), batch.block(panel));
  }

  void sum(int64_t block, const Points& batch, int64_t tiles, const Points& sums, bool add, float* taps) const {
    const Points x = batch.block(block % x_panels_);
    const Points y = batch.block(x_panels_ + block / x_panels_);
    multiply_points({outputs(block).size, inputs(block).size, tiles, y, true, x, x, false, sums});
    collect_taps(sums, outputs(block).size, inputs(block).size, add, taps);
  }

  // Adds up the slices' taps in those of the first, and writes them out.
  bool write(int64_t block, float* taps, int64_t slices) const {
    const auto [input, columns] = inputs(block);
    const auto [output, rows] = outputs(block);
    bool finite = true;
    for (int64_t row = 0; row < rows; ++row, taps += kRowFloats) {
      for (int64_t slice = 1; slice < slices; ++slice) {
        const float* other = taps + slice * blocks() * kBlockFloats;
        for (int64_t i = 0; i < kRowFloats; i += kLanes) {
          if (i % kSide < columns) store(taps + i, load(taps + i) + load(other + i));
        }
      }
      finite &= write_taps(taps, columns, args_.result + ((output + row) * x_.channels + input) * kTaps);
    }
    return finite;
  }

 private:
  Range inputs(int64_t block) const { return part(block % x_panels_, kSide, x_.channels); }
  Range outputs(int64_t block) const { return part(block / x_panels_, kSide, y_.channels); }

  const ConvArgs& args_;
  TiledImages x_;
  TiledImages y_;
  int64_t x_panels_;
  int64_t y_panels_;
};

bool share_batches(const Context& context, const Gradient& gradient) {
  const int64_t batches = ceil_div(gradient.tiles(), kSharedBatch);
  Points batch = {ceil_div(gradient.tiles(), batches), kSide};
  const Scratch<float> shared(context, batch.floats(gradient.panels()));
  batch.data = shared.data();
  const Scratch<float> sums(context, kSums.floats(context.workers()));
  const Scratch<float> taps(context, (batches > 1 ? gradient.blocks() : context.workers()) * kBlockFloats);
  const Scratch<float> carried(context, Carry::room(batches, gradient.blocks() * kBlockFloats));
  Carry carry(taps.data(), gradient.blocks() * kBlockFloats, carried.data());
  Finite finite;
  for (int64_t i = 0; i < batches; ++i) {
    i + 1 < batches ? carry.step() : carry.finish();
    const Range tiles = part(i, batch.rows, gradient.tiles());
    context.parallel_for(gradient.panels(),
                         [&](int64_t panel, int /*worker*/) { gradient.spread(tiles, panel, batch); });
    context.parallel_for(gradient.blocks(), [&](int64_t block, int worker) {
      float* own = &taps[(batches > 1 ? block : worker) * kBlockFloats];
      gradient.sum(block, batch, tiles.size, kSums.in(sums.data()).block(worker), i > 0, own);
      if (i + 1 == batches) finite.note(gradient.write(block, own, 1));
    });
  }
  return finite.all();
}

bool add_slices(const Context& context, const Gradient& gradient) {
  // An even number of slices of about the same length, which are whole batches.
  const int64_t wanted = smaller(kMostSlices, round_up(ceil_div(gradient.tiles(), 4 * kOwnBatch), 2));
  const int64_t length = ceil_div(gradient.tiles(), wanted);
  const int64_t slices = ceil_div(gradient.tiles(), length);
  const Points shape = {ceil_div(length, ceil_div(length, kOwnBatch)), kSide};
  const int64_t taps_floats = gradient.blocks() * kBlockFloats;
  const int64_t floats =
      kSums.floats() + shape.floats(gradient.panels()) + Carry::room(ceil_div(length, shape.rows), taps_floats);
  const Scratch<float> own(context, context.workers() * floats);
  const Scratch<float> taps(context, slices * taps_floats);
  context.parallel_for(slices, [&](int64_t slice, int worker) {
    const Points sums = kSums.in(&own[worker * floats]);
    const Points batch = shape.in(sums.block(1).data);
    const Range all = part(slice, length, gradient.tiles());
    Carry carry(&taps[slice * taps_floats], taps_floats, batch.block(gradient.panels()).data);
    for (int64_t done = 0; done < all.size; done += batch.rows) {
      carry.step();
      const Range tiles = {all.begin + done, smaller(batch.rows, all.size - done)};
      for (int64_t panel = 0; panel < gradient.panels(); ++panel) gradient.spread(tiles, panel, batch);
      for (int64_t block = 0; block < gradient.blocks(); ++block) {
        gradient.sum(block, batch, tiles.size, sums, done > 0,
                     &taps[(slice * gradient.blocks() + block) * kBlockFloats]);
      }
    }
    carry.finish();
  });
  Finite finite;
  context.parallel_for(gradient.blocks(), [&](int64_t block, int /*worker*/) {
    finite.note(gradient.write(block, &taps[block * kBlockFloats], slices));
  });
  return finite.all();
}

}  // namespace

bool conv_weight_gradient(const Context& context, const ConvArgs& args) {
  const Gradient gradient(args, ceil_div(args.shape.rows.output, kTileSide),
                          ceil_div(args.shape.columns.output, kTileSide));
  return (gradient.blocks() >= kBlocksToShare ? share_batches : add_slices)(context, gradient);
}

}  // namespace wick::kernels::WICK_ISA::winograd
