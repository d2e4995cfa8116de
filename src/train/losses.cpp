#include "train/losses.h"

#include "base/error.h"
#include "ir/composites.h"
#include "train/logit_chunks.h"

namespace gradlet::train {
namespace {

using namespace ir;

Value checkedLabels(Value labels, int64_t classes, int64_t ignoreIndex) {
  return checkedRange(
      labels, 0, classes, ignoreIndex,
      text("The labels must be class numbers from 0 to ", classes - 1, " (or ", ignoreIndex, " to ignore an example)"));
}

Value isIgnored(Value labels, int64_t ignoreIndex) {
  return equal(cast(labels, DType::Int64), reshape(labels.builder().constant(Tensor::fromInts({ignoreIndex})), {}));
}

/// Checked labels, in the forms that the losses need. All of them broadcast against the scores.
class Labels {
 public:
  Labels(Value scores, Value labels, const ClassOptions& options)
      : axis_(normalizeAxis(options.classAxis, scores.rank())), shape_(scores.shape()), options_(options) {
    const int64_t classes = scores.size(axis_);
    shape_.erase(shape_.begin() + axis_);
    require(isFloat(scores.type()), "class scores must be floating-point numbers, but they are ", scores.type());
    require(labels.shape() == shape_, "scores of shape ", scores.shape(), " with classes on axis ", axis_,
            " need labels of shape ", shape_, ", but the labels have shape ", labels.shape());
    Shape kept = scores.shape();
    kept[axis_] = 1;
    labels = checkedLabels(labels, classes, options.ignoreIndex);
    labels = reshape(labels, kept);

    Builder& builder = scores.builder();
    const DType indexType = classes <= (1 << 24) ? DType::Float32 : DType::Int64;
    isLabel_ = equal(cast(labels, indexType), iota(builder, indexType, classes, axis_, scores.rank()));
    numbers_ = labels;
    isIgnored_ = isIgnored(labels, options.ignoreIndex);
    weight_ = scalarLike(scores, 1);
    if (options.classWeights) {
      require(options.classWeights.shape() == Shape{classes}, "there are ", classes,
              " classes, but the class weights have shape ", options.classWeights.shape());
      weight_ = gather(options.classWeights, select(isIgnored_, 0, labels), 0);
    }
    ownWeight_ = options.labelWeights ? reshape(options.labelWeights, kept) : scalarLike(scores, 1);
    weight_ = select(isIgnored_, 0, weight_ * ownWeight_);
  }

  int64_t axis() const { return axis_; }
  Value numbers() const { return numbers_; }
  Value isLabel() const { return isLabel_; }
  Value weight() const { return weight_; }
  /// Without that of its class.
  Value ownWeight() const { return ownWeight_; }
  Value pick(Value scores) const { return sum(select(isLabel_, scores, 0), {axis_}); }

  Value divisor() const {
    if (options_.reduction != Reduction::Mean) return scalarLike(weight_, 1);
    const Value weights = total(weight_);
    return select(equal(weights, 0), 1, weights);
  }

  Value reduce(Value losses) const {
    losses = select(isIgnored_, 0, losses);
    return options_.reduction == Reduction::None ? reshape(losses, shape_) : total(losses) / divisor();
  }

 private:
  int64_t axis_;
  Shape shape_;
  const ClassOptions& options_;
  Value numbers_;
  Value isLabel_;
  Value isIgnored_;
  Value weight_;
  Value ownWeight_;
};

Value weightedByClass(Value losses, int64_t axis, const ClassOptions& options) {
  if (!options.classWeights) return losses;
  require(options.classWeights.shape() == Shape{losses.size(axis)}, "there are ", losses.size(axis),
          " classes, but the class weights have shape ", options.classWeights.shape());
  Shape shape(losses.rank(), 1);
  shape[axis] = options.classWeights.size();
  return losses * reshape(options.classWeights, shape);
}

Value shifted(Value labels, int64_t ignoreIndex) {
  return padAxis(cast(labels, DType::Int64), -1, -1, 1, static_cast<double>(ignoreIndex));
}

/// Moving the labels spares cutting the logits, which are large, and padding their gradient.
Value nextLabels(Value logits, Value labels, int64_t ignoreIndex) {
  require(logits.rank() >= 2 && labels.shape() == sublist(logits.shape(), 0, logits.rank() - 1), "scores of shape ",
          logits.shape(), " need one label for each position, but the labels have shape ", labels.shape());
  return shifted(checkedLabels(labels, logits.size(-1), ignoreIndex), ignoreIndex);
}

/// One for each label, with the class axis kept.
Value classLosses(Value logits, const Labels& labels, const ClassOptions& options) {
  const Ints axes{labels.axis()};
  // Picking from the logits spares storing the log-probabilities, which are large for a vocabulary.
  const Value peak = peakOf(logits, axes);
  const Value logSum = log(sum(exp(logits - peak), axes));
  const Value losses = (logSum - (labels.pick(logits) - peak)) * labels.weight();
  if (options.labelSmoothing <= 0) return losses;
  const Value everyClass = weightedByClass(logSum - (logits - peak), labels.axis(), options);
  return losses * (1 - options.labelSmoothing) + mean(everyClass, axes) * labels.ownWeight() * options.labelSmoothing;
}

Value bestClasses(Value logits) { return argReduce(ScalarOp::Max, logits, 1); }

/// `unchecked` are the same labels. They decide the plan, so a bad one is still found, and named, when it runs.
Value crossEntropyOf(Value logits, Value labelNumbers, Value unchecked, const ClassOptions& options) {
  const Labels labels(logits, labelNumbers, options);
  if (!hasChunks(logits, labels.axis())) return labels.reduce(classLosses(logits, labels, options));
  ClassOptions ofChunk = options;
  ofChunk.classAxis = 1;
  ofChunk.labelWeights = {};
  const Value isSkipped = isIgnored(unchecked, options.ignoreIndex);
  const Value losses = mapChunks(logits, isSkipped, [&](const Chunk& chunk) {
    // If an accuracy is asked for later, it finds these nodes here, where the chunk is still in memory.
    bestClasses(chunk.logits);
    const Labels part(chunk.logits, withoutAxis(chunk.rowsOf(labels.numbers()), 1), ofChunk);
    return classLosses(chunk.logits, part, ofChunk);
  });
  return labels.reduce(losses * labels.ownWeight());
}

Values countCorrectOf(Value scores, Value labels, Value unchecked, const ClassOptions& options) {
  const int64_t axis = normalizeAxis(options.classAxis, scores.rank());
  const Value best = hasChunks(scores, axis) ? mapChunks(scores, isIgnored(unchecked, options.ignoreIndex),
                                                         [](const Chunk& chunk) { return bestClasses(chunk.logits); })
                                             : argReduce(ScalarOp::Max, scores, axis);
  const Value counts = logicalNot(isIgnored(labels, options.ignoreIndex));
  const Value isCorrect = both(counts, equal(reshape(best, labels.shape()), cast(labels, DType::Int64)));
  return {total(cast(isCorrect, DType::Float32)), total(cast(counts, DType::Float32))};
}

}  // namespace

Value crossEntropy(Value logits, Value labels, const ClassOptions& options) {
  return crossEntropyOf(logits, labels, labels, options);
}

Value nextTokenCrossEntropy(Value logits, Value labels, ClassOptions options) {
  options.classAxis = -1;
  const Value next = nextLabels(logits, labels, options.ignoreIndex);
  return crossEntropyOf(logits, next, shifted(labels, options.ignoreIndex), options);
}

Value softCrossEntropy(Value logits, Value probabilities, const ClassOptions& options) {
  const int64_t axis = normalizeAxis(options.classAxis, logits.rank());
  const double uniform = options.labelSmoothing / static_cast<double>(logits.size(axis));
  const Value shares = weightedByClass(probabilities * (1 - options.labelSmoothing) + uniform, axis, options);
  // A class that is ruled out by a logit of minus infinity costs nothing if it has no share.
  return withoutAxis(-sum(select(equal(shares, 0), 0, shares * logSoftmax(logits, {axis})), {axis}), axis);
}

Value pairSimilarities(Value rows) {
  require(rows.rank() == 2 && rows.size(0) % 2 == 0, "it must be [rows, features] with the rows in pairs, but it is ",
          rows.shape());
  // The least length is that of PyTorch's normalize.
  const Value units = splitAxis(rows / sqrt(maximum(sum(rows * rows, {1}), 1e-24)), 0, rows.size(0) / 2);
  return matmul(pick(units, 1, 0), transposeMatrices(pick(units, 1, 1)));
}

Value negativeLogLikelihood(Value logProbabilities, Value labelNumbers, const ClassOptions& options) {
  const Labels labels(logProbabilities, labelNumbers, options);
  return labels.reduce(-labels.pick(logProbabilities) * labels.weight());
}

Value crossEntropyGradient(Value lossGradient, Value logProbabilities, Value labelNumbers,
                           const ClassOptions& options) {
  const Labels labels(logProbabilities, labelNumbers, options);
  lossGradient = reshape(lossGradient, options.reduction == Reduction::None ? labels.weight().shape() : Shape{});
  return (exp(logProbabilities) - cast(labels.isLabel(), logProbabilities.type())) *
         (labels.weight() * (lossGradient / labels.divisor()));
}

Value labelWeight(Value scores, Value labels, const ClassOptions& options) {
  return total(Labels(scores, labels, options).weight());
}

Value nextTokenWeight(Value scores, Value labels, ClassOptions options) {
  options.classAxis = -1;
  return labelWeight(scores, nextLabels(scores, labels, options.ignoreIndex), options);
}

Values countCorrect(Value scores, Value labels, const ClassOptions& options) {
  return countCorrectOf(scores, labels, labels, options);
}

Values countCorrectNextTokens(Value scores, Value labels, ClassOptions options) {
  options.classAxis = -1;
  const Value next = nextLabels(scores, labels, options.ignoreIndex);
  return countCorrectOf(scores, next, shifted(labels, options.ignoreIndex), options);
}

Values countCorrectSigns(Value logits, Value target) {
  const Value isCorrect = equal(less(0.0, logits), less(0.5, target));
  return {total(cast(isCorrect, DType::Float32)), logits.builder().scalar(DType::Float32, logits.size())};
}

Value squaredError(Value prediction, Value target) {
  const Value error = prediction - target;
  return error * error;
}

Value absoluteError(Value prediction, Value target) { return abs(prediction - target); }

Value huberError(Value prediction, Value target, double delta) {
  const Value size = absoluteError(prediction, target);
  return select(less(size, delta), size * size * 0.5, (size - 0.5 * delta) * delta);
}

Value binaryCrossEntropyWithLogits(Value logits, Value target) { return softplus(logits) - logits * target; }

}  // namespace gradlet::train
