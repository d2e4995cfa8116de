// RNN, LSTM and GRU, unrolled over time, and ONNX Runtime's training forms of them.
#include <array>

#include "grad/backward.h"
#include "lower/families.h"
#include "lower/recurrent_activations.h"

namespace gradlet::lower {
namespace {

using namespace ir;

constexpr int64_t kLongestSequence = 4096;

enum class Kind : uint8_t { Rnn, Gru, Lstm };

/// In the order of the LSTM operator's inputs. Absent ones are empty.
enum Role : uint8_t { kInput, kWeights, kRecurrence, kBias, kLengths, kHidden, kCell, kPeepholes, kRoleCount };
using Operands = std::array<Value, kRoleCount>;

struct State {
  Value hidden;
  Value cell;   // LSTM only
  Value gates;  // after their activations
};

/// The states at every time, as [T, directions, N, ...], and at the last, as [directions, N, H].
struct Unrolled {
  State all;
  State last;
};

State stackStates(const std::vector<State>& states, int64_t axis) {
  State result;
  for (Value State::* member : {&State::hidden, &State::cell, &State::gates}) {
    Values parts;
    for (const State& state : states) parts.push_back(state.*member);
    if (parts[0]) result.*member = stack(parts, axis);
  }
  return result;
}

/// One direction of a layer.
class Cell {
 public:
  Cell(const NodeContext& node, const Operands& operands, int64_t direction, Kind kind)
      : node_(node),
        kind_(kind),
        size_(operands[kRecurrence].size(-1)),
        activations_(activationsOf(node, direction, static_cast<size_t>(kind) + 1)) {
    const int64_t width = std::array{1, 3, 4}[static_cast<size_t>(kind)] * size_;
    const auto own = [&](Role role, const Shape& shape) {
      const Value value = operands[role] ? pick(operands[role], 0, direction)
                                         : filled(node.builder(), operands[kInput].type(), shape, 0);
      require(value.shape() == shape, "one of its inputs has shape ", value.shape(), " for each direction, not ",
              shape);
      return value;
    };
    const Value x = operands[kInput];
    const Value bias = own(kBias, {2 * width});
    // The inputs of all times need only one product. Both biases join it, but for the part that a reset gate scales.
    const int64_t resetWidth = kind == Kind::Gru && node.flag("linear_before_reset") ? size_ : 0;
    const Value recurrenceBias = padAxis(sliceAxis(bias, 0, width, width - resetWidth), 0, 0, resetWidth);
    projected_ = matmul(x, transposeMatrices(own(kWeights, {width, x.size(2)}))) +
                 (sliceAxis(bias, 0, 0, width) + recurrenceBias);
    recurrence_ = own(kRecurrence, {width, size_});
    if (resetWidth > 0) resetBias_ = sliceAxis(bias, 0, 2 * width - resetWidth, resetWidth);
    if (operands[kPeepholes]) peepholes_ = own(kPeepholes, {3 * size_});
    initial_ = {own(kHidden, {x.size(1), size_}), kind == Kind::Lstm ? own(kCell, {x.size(1), size_}) : Value(), {}};
  }

  const State& initial() const { return initial_; }
  State step(const State& old, int64_t time) const {
    const Value projected = pick(projected_, 0, time);
    if (kind_ == Kind::Rnn) return {activate(0, projected + recurrent(old.hidden, 0, 1)), {}, {}};
    return kind_ == Kind::Lstm ? lstm(old, projected) : gru(old, projected);
  }

 private:
  Value gate(Value gates, int64_t index, int64_t count = 1) const {
    return sliceAxis(gates, -1, index * size_, count * size_);
  }

  Value recurrent(Value hidden, int64_t index, int64_t count) const {
    return matmul(hidden, transposeMatrices(sliceAxis(recurrence_, 0, index * size_, count * size_)));
  }

  /// Activation 0 is that of the gates, 1 that of the candidate, and 2 that of an LSTM's output.
  Value activate(size_t which, Value x) const {
    if (node_.has("clip") && which < 2) x = minimum(maximum(x, -node_.number("clip", 0)), node_.number("clip", 0));
    return activations_[which].apply(x);
  }

  State lstm(const State& old, Value projected) const {
    const Value gates = projected + recurrent(old.hidden, 0, 4);
    const auto peeping = [&](int64_t index, Value cell) {
      return activate(0, peepholes_ ? gate(gates, index) + gate(peepholes_, index) * cell : gate(gates, index));
    };
    const Value input = peeping(0, old.cell);
    const Value forget = node_.flag("input_forget") ? 1 - input : peeping(2, old.cell);
    const Value candidate = activate(1, gate(gates, 3));
    const Value cell = forget * old.cell + input * candidate;
    const Value output = peeping(1, cell);
    return {output * activate(2, cell), cell, concat({input, output, forget, candidate}, 1)};
  }

  State gru(const State& old, Value projected) const {
    const Value gates = activate(0, gate(projected, 0, 2) + recurrent(old.hidden, 0, 2));
    const Value update = gate(gates, 0);
    const Value reset = gate(gates, 1);
    const Value recalled =
        resetBias_ ? reset * (recurrent(old.hidden, 2, 1) + resetBias_) : recurrent(reset * old.hidden, 2, 1);
    const Value candidate = activate(1, gate(projected, 2) + recalled);
    return {candidate + update * (old.hidden - candidate), {}, concat({gates, candidate}, 1)};
  }

  const NodeContext& node_;
  Kind kind_;
  int64_t size_;
  std::vector<RecurrentActivation> activations_;
  Value projected_;
  Value recurrence_;
  Value resetBias_;
  Value peepholes_;
  State initial_;
};

Unrolled unrollDirection(const Cell& cell, const Operands& operands, bool isReversed) {
  const int64_t length = operands[kInput].size(0);
  std::vector<State> states(length);
  State state = cell.initial();
  for (int64_t i = 0; i < length; ++i) {
    const int64_t time = isReversed ? length - 1 - i : i;
    const State old = state;
    states[time] = state = cell.step(old, time);
    if (!operands[kLengths]) continue;
    const Value isActive = less(static_cast<double>(time), reshape(operands[kLengths], {state.hidden.size(0), 1}));
    states[time].hidden = select(isActive, state.hidden, 0);
    state.hidden = select(isActive, state.hidden, old.hidden);
    if (state.cell) state.cell = select(isActive, state.cell, old.cell);
  }
  return {stackStates(states, 0), state};
}

Unrolled unroll(const NodeContext& node, const Operands& operands, Kind kind) {
  const bool isReversed = node.chooses("direction", "reverse");
  const int64_t directions = node.chooses("direction", "bidirectional") ? 2 : 1;
  require(operands[kInput] && operands[kWeights] && operands[kRecurrence], "it needs an input and two weight matrices");
  require(operands[kInput].rank() == 3 && operands[kWeights].size(0) == directions,
          "its input or its weights have the wrong shape");
  const int64_t width = operands[kRecurrence].size(-1);
  require(node.integer("hidden_size", width) == width, "its hidden_size is not that of its weights");
  const int64_t length = operands[kInput].size(0);
  require(length > 0 && length <= kLongestSequence, "a sequence must have 1 to ", kLongestSequence, " steps, not ",
          length);
  std::vector<State> all;
  std::vector<State> last;
  for (int64_t i = 0; i < directions; ++i) {
    const Unrolled one = unrollDirection(Cell(node, operands, i, kind), operands, isReversed || i == 1);
    all.push_back(one.all);
    last.push_back(one.last);
  }
  return {stackStates(all, 1), stackStates(last, 0)};
}

Operands operandsOf(const NodeContext& node, bool isLstm) {
  Operands operands;
  for (size_t role = 0; role < (isLstm ? kRoleCount : kCell); ++role) operands[role] = node.optionalInput(role);
  return operands;
}

template <Kind kKind>
void Recurrent(const NodeContext& node) {
  constexpr bool kIsLstm = kKind == Kind::Lstm;
  const bool isBatchFirst = node.flag("layout");
  const auto moved = [&](Value x, int64_t from, int64_t to) { return x && isBatchFirst ? moveAxis(x, from, to) : x; };
  Operands operands = operandsOf(node, kIsLstm);
  for (const Role role : {kInput, kHidden, kCell}) operands[role] = moved(operands[role], 0, 1);
  const Unrolled unrolled = unroll(node, operands, kKind);
  node.setOutput(moved(unrolled.all.hidden, 2, 0));
  node.setOutput(1, moved(unrolled.last.hidden, 1, 0));
  if (kIsLstm) node.setOutput(2, moved(unrolled.last.cell, 1, 0));
}

/// The forward and the gradient node both unroll the same isolated operands, so the builder shares the work.
/// A bias or an initial state that is absent becomes zeros, since the gradient node may be asked about it.
Operands isolatedOperands(const NodeContext& node, bool isLstm) {
  Operands operands = operandsOf(node, isLstm);
  const Value x = node.input(kInput);
  const Value recurrence = node.input(kRecurrence);
  const auto orZeros = [&](Role role, const Shape& shape) {
    if (!operands[role]) operands[role] = filled(node.builder(), x.type(), joined({recurrence.size(0)}, shape), 0);
  };
  orZeros(kBias, {2 * recurrence.size(1)});
  orZeros(kHidden, {x.size(1), recurrence.size(2)});
  if (isLstm) orZeros(kCell, {x.size(1), recurrence.size(2)});
  for (size_t role = 0; role < kRoleCount; ++role) {
    if (operands[role] && role != kLengths) operands[role] = grad::isolated(operands[role], static_cast<int64_t>(role));
  }
  return operands;
}

template <bool kIsLstm>
void RecurrentTraining(const NodeContext& node) {
  const Unrolled unrolled = unroll(node, isolatedOperands(node, kIsLstm), kIsLstm ? Kind::Lstm : Kind::Gru);
  const Values outputs = kIsLstm ? Values{unrolled.all.hidden, unrolled.last.hidden, unrolled.last.cell,
                                          unrolled.all.cell, unrolled.all.gates}
                                 : Values{unrolled.all.hidden, unrolled.last.hidden, unrolled.all.gates};
  for (size_t i = 0; i < outputs.size(); ++i) node.setOutput(i, outputs[i]);
}

template <bool kIsLstm>
void RecurrentGrad(const NodeContext& node) {
  // LSTMGrad lacks the bias and the peepholes, but its saved gates lead to the node that has them.
  constexpr size_t kSavedGates = kIsLstm ? 8 : 7;
  node.input(kSavedGates);
  const onnx::Node* producer = node.lowering().producerOf(node.node().inputs[kSavedGates]);
  require(producer != nullptr && producer->opType == (kIsLstm ? "LSTMTraining" : "GRUTraining"),
          "its saved gates must come straight from the forward node");
  const NodeContext forward(node.lowering(), *producer);
  const Operands operands = isolatedOperands(forward, kIsLstm);
  const Unrolled unrolled = unroll(forward, operands, kIsLstm ? Kind::Lstm : Kind::Gru);

  Values outputs;
  Values seeds;
  for (size_t i = kSavedGates + 1;
       const Value output : {unrolled.all.hidden, unrolled.last.hidden, unrolled.last.cell}) {
    if (const Value seed = node.optionalInput(i++); seed && output) {
      outputs.push_back(output);
      seeds.push_back(seed);
    }
  }
  Values variables;
  for (const Role role : {kInput, kWeights, kRecurrence, kBias, kHidden, kCell, kPeepholes}) {
    if (operands[role]) variables.push_back(operands[role]);
  }
  const Values gradients = grad::pullBack(outputs, seeds, variables);
  for (size_t i = 0; i < gradients.size(); ++i) node.setOutput(i, gradients[i]);
}

constexpr char kRnnAttributes[] =
    "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional hidden_size layout";
constexpr char kGruAttributes[] =
    "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional hidden_size layout "
    "linear_before_reset";
constexpr char kLstmAttributes[] =
    "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional hidden_size layout "
    "input_forget";

}  // namespace

Operators recurrentOperators() {
  static constexpr Operator kOperators[] = {
      {"GRU", Recurrent<Kind::Gru>, "X W R B (sequence_lens) initial_h -> Y Y_h", kGruAttributes, checkActivations},
      {"LSTM", Recurrent<Kind::Lstm>, "X W R B (sequence_lens) initial_h initial_c P -> Y Y_h Y_c", kLstmAttributes,
       checkActivations},
      {"RNN", Recurrent<Kind::Rnn>, "X W R B (sequence_lens) initial_h -> Y Y_h", kRnnAttributes, checkActivations},
  };
  return kOperators;
}

Operators recurrentTrainingOperators() {
  static constexpr Operator kOperators[] = {
      {"GRUGrad", RecurrentGrad<false>,
       "(X) (W) (R) (B) (sequence_lens) (initial_h) (HAll) (zrh) (dHAll) (dHt) -> dX dW dR dB dH0", kGruAttributes},
      {"GRUTraining", RecurrentTraining<false>, "(X) (W) (R) (B) (sequence_lens) (initial_h) -> HAll HFinal zrh",
       kGruAttributes},
      {"LSTMGrad", RecurrentGrad<true>,
       "(X) (W) (R) (sequence_lens) (initial_h) (initial_c) (HAll) (CAll) (iofc) (dHAll) (dHt) (dCt) -> dX dW dR dB "
       "dH0 dC0 dP",
       kLstmAttributes},
      {"LSTMTraining", RecurrentTraining<true>,
       "(X) (W) (R) (B) (sequence_lens) (initial_h) (initial_c) (P) -> HAll HFinal CFinal CAll iofc", kLstmAttributes},
  };
  return kOperators;
}

}  // namespace gradlet::lower
