// The ONNX operators that wick has. A program that lists those of its model, as in
// `Model::load_with_operators(path, {&op::Conv, &op::Relu})`, links no others.
#pragma once

#include <span>

// clang-format off
#define WICK_ONNX_MATH_OPERATORS(X) \
  X(Abs) X(Acos) X(Acosh) X(Add) X(And) X(ArgMax) X(ArgMin) X(Asin) X(Asinh) X(Atan) X(Atanh) X(BatchNormalization) \
  X(BitCast) X(BitShift) X(BitwiseAnd) X(BitwiseNot) X(BitwiseOr) X(BitwiseXor) X(Cast) X(CastLike) X(Ceil) X(Celu) \
  X(Clip) X(Cos) X(Cosh) X(CumProd) X(CumSum) X(Det) X(Div) X(Einsum) X(Elu) X(Equal) X(Erf) X(Exp) X(Expm1) X(Floor) \
  X(GeGLU) X(Gelu) X(Greater) X(GreaterOrEqual) X(GroupNormalization) X(Hardmax) X(HardSigmoid) X(HardSwish) \
  X(InstanceNormalization) X(IsInf) X(IsNaN) X(LayerNormalization) X(LeakyRelu) X(Less) X(LessOrEqual) X(Log) \
  X(Log1p) X(LogCumSumExp) X(LogSoftmax) X(LpNormalization) X(LRN) X(Max) X(Mean) X(MeanVarianceNormalization) X(Min) \
  X(Mish) X(Mod) X(Mul) X(Neg) X(NegativeLogLikelihoodLoss) X(Not) X(Or) X(Pow) X(PRelu) X(Reciprocal) X(ReduceL1) \
  X(ReduceL2) X(ReduceLogSum) X(ReduceLogSumExp) X(ReduceMax) X(ReduceMean) X(ReduceMin) X(ReduceProd) X(ReduceSum) \
  X(ReduceSumSquare) X(Relu) X(RMSNormalization) X(Round) X(Selu) X(Shrink) X(Sigmoid) X(Sign) X(Sin) X(Sinh) \
  X(Softmax) X(SoftmaxCrossEntropyLoss) X(Softplus) X(Softsign) X(Sqrt) X(Sub) X(Sum) X(SwiGLU) X(Swish) X(Tan) \
  X(Tanh) X(ThresholdedRelu) X(Where) X(Xor) \
  /* ONNX Runtime's own, which its optimizer writes into transformers */ \
  X(BiasGelu) X(FastGelu) X(MicrosoftGelu) X(QuickGelu) X(SimplifiedLayerNormalization) X(SkipLayerNormalization) \
  X(SkipSimplifiedLayerNormalization)

#define WICK_ONNX_TENSOR_OPERATORS(X) \
  X(Attention) X(BlackmanWindow) X(CenterCropPad) X(Compress) X(Concat) X(ConcatFromSequence) X(ConstantOfShape) \
  X(DFT) X(DepthToSpace) X(Dropout) X(Expand) X(EyeLike) X(Flatten) X(FlexAttention) X(Gather) X(GatherElements) \
  X(GatherND) X(HammingWindow) X(HannWindow) X(Identity) X(If) X(Loop) X(MelWeightMatrix) X(Multinomial) \
  X(NonMaxSuppression) X(NonZero) X(OneHot) X(Optional) X(OptionalGetElement) X(OptionalHasElement) X(Pad) \
  X(RandomNormal) X(RandomNormalLike) X(RandomUniform) X(Range) X(Reshape) X(ReverseSequence) X(RotaryEmbedding) \
  X(STFT) X(Scan) X(Scatter) X(ScatterElements) X(ScatterND) X(SequenceAt) X(SequenceConstruct) X(SequenceEmpty) \
  X(SequenceErase) X(SequenceInsert) X(SequenceLength) X(SequenceMap) X(Shape) X(Size) X(Slice) X(SpaceToDepth) \
  X(Split) X(SplitToSequence) X(Squeeze) X(TensorScatter) X(Tile) X(TopK) X(Transpose) X(Trilu) X(Unique) X(Unsqueeze)

#define WICK_ONNX_LAYER_OPERATORS(X) \
  X(AffineGrid) X(AveragePool) X(CausalConvWithState) X(Col2Im) X(Conv) X(ConvInteger) X(ConvTranspose) X(DeformConv) \
  X(DequantizeLinear) X(DynamicQuantizeLinear) X(GRU) X(Gemm) X(GlobalAveragePool) X(GlobalLpPool) X(GlobalMaxPool) \
  X(GridSample) X(GroupedMatMul) X(LSTM) X(LinearAttention) X(LpPool) X(MatMul) X(MatMulInteger) X(MaxPool) \
  X(MaxUnpool) X(QLinearConv) X(QLinearMatMul) X(QuantizeLinear) X(RNN) X(Resize) X(RoiAlign) X(Upsample)

#define WICK_ONNX_OPERATORS(X) WICK_ONNX_MATH_OPERATORS(X) WICK_ONNX_TENSOR_OPERATORS(X) WICK_ONNX_LAYER_OPERATORS(X)
// clang-format on

namespace wick::onnx {

struct Operator;

/// One constant for each operator, under ONNX's name.
namespace op {
#define WICK_ONNX_DECLARE(name) extern const Operator name;
/// Such as op::Conv.
WICK_ONNX_OPERATORS(WICK_ONNX_DECLARE)
#undef WICK_ONNX_DECLARE
}  // namespace op

/// All of them.
std::span<const Operator* const> all_operators();

}  // namespace wick::onnx
