#include "dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "npz.h"
#include "text.h"

namespace gradlet::cli {
namespace {

constexpr size_t kDefaultBatchSize = 32;

size_t rowSizeOf(const Shape& shape) { return shape.empty() ? 1 : elementCount(std::span(shape).subspan(1)); }

/// The array's shape as the input declares it. Axes of size 1 may come or go, since that moves no element.
std::optional<Shape> fitShape(const Shape& found, const std::vector<Dimension>& declared) {
  if (declared.empty()) return elementCount(found) == 1 ? std::optional(Shape()) : std::nullopt;
  if (found.empty()) return std::nullopt;
  Shape sizes(found.begin() + 1, found.end());
  const auto fill = [&](bool skipsOnes) -> std::optional<Shape> {
    Shape shape{found[0]};
    auto next = sizes.begin();
    for (const Dimension& dimension : std::span(declared).subspan(1)) {
      const bool isAdded = skipsOnes && dimension.size == 1;
      if (!isAdded && (next == sizes.end() || dimension.size.value_or(*next) != *next)) return std::nullopt;
      shape.push_back(isAdded ? 1 : *next++);
    }
    return next == sizes.end() ? std::optional(shape) : std::nullopt;
  };
  if (std::optional<Shape> exact = fill(false)) return exact;
  std::erase(sizes, 1);
  return fill(true);
}

/// For an input that declares no shape, such as a loss's. NumPy users have one number to a row as (N,) or as (N, 1).
std::vector<Shape> likelyShapes(const Shape& found, bool areLabels) {
  if (found.size() == 1 && !areLabels) return {found, {found[0], 1}};
  if (found.size() < 2 || found.back() != 1) return {found};
  const Shape flat(found.begin(), found.end() - 1);
  return areLabels ? std::vector{flat, found} : std::vector{found, flat};
}

Column makeColumn(const Input& input, std::string label, Array array, std::span<const Loss> losses) {
  const int type = feedTypeOf(input, losses);
  std::vector<Shape> shapes = likelyShapes(array.shape, type == GRADLET_INT64);
  if (input.dims) {
    const std::optional<Shape> fitted = fitShape(array.shape, *input.dims);
    if (!fitted) {
      std::vector<std::string> expected;
      for (const Dimension& dimension : *input.dims) expected.push_back(expected.empty() ? "N" : dimension.label);
      fail("The ", label, " has shape ", shapeText(array.shape), ", but the input '", input.name, "' takes [",
           join(expected), "]", expected.empty() ? "." : " for N examples.");
    }
    shapes = {*fitted};
  }
  if (const std::optional<Misfit> misfit = findMisfit(array, type)) {
    fail("The ", label, " holds ", misfit->value, " in row ", misfit->index / rowSizeOf(array.shape),
         ", but the input '", input.name, "' takes ", numberType(type).name, ".");
  }
  return {input.name, std::move(label), std::move(array), type, std::move(shapes)};
}

/// By input.
std::map<std::string, std::string> arrayNamesFor(const DataSource& source, std::span<const Input> inputs) {
  std::vector<std::string> inputNames;
  std::map<std::string, std::string> arrays;
  for (const Input& input : inputs) arrays[input.name] = inputNames.emplace_back(input.name);
  for (const std::string& mapping : source.mappings) {
    const size_t sign = mapping.find('=');
    const auto found = arrays.find(mapping.substr(0, sign));
    if (sign == std::string::npos || found == arrays.end()) {
      throw Misuse(source.mappingFlag, " takes INPUT=ARRAY, where INPUT is one of ", quotedList(inputNames),
                   ", but it got '", mapping, "'.");
    }
    found->second = mapping.substr(sign + 1);
  }
  return arrays;
}

}  // namespace

Dataset::Dataset(std::string label, std::vector<Column> columns)
    : label_(std::move(label)), columns_(std::move(columns)), choices_(columns_.size()) {
  const Column* first = nullptr;
  for (const Column& column : columns_) {
    if (column.shapes[0].empty()) continue;
    const size_t rows = column.shapes[0][0];
    if (first != nullptr && rows != rows_) {
      fail("Each array needs a row for every example, but the ", first->label, " has ", rows_, " and the ",
           column.label, " has ", rows, ".");
    }
    if (rows > 0 && column.array.bytes.empty())
      fail("The ", column.label, " is empty: its shape is ", shapeText(column.array.shape), ".");
    first = &column;
    rows_ = rows;
  }
  if (rows_ == 0) fail("There are no examples in ", label_, ".");
  if (rows_ > UINT32_MAX)
    fail("There are ", rows_, " examples in ", label_, ", and at most ", UINT32_MAX, " can be used.");
}

Tensors Dataset::batch(std::span<const uint32_t> rows, BatchStorage& storage) const {
  constexpr std::array<uint32_t, 1> kOnlyRow{0};
  Tensors feeds;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    Shape shape = shapeOf(i);
    const std::span<const uint32_t> taken = shape.empty() ? kOnlyRow : rows;
    if (!shape.empty()) shape[0] = rows.size();
    const size_t rowSize = rowSizeOf(shape);
    const size_t rowBytes = rowSize * numberType(column.type).width;
    std::vector<std::byte>& bytes = storage.emplace_back(taken.size() * rowBytes);
    for (size_t j = 0; j < taken.size(); ++j)
      convert(column.array, taken[j] * rowSize, rowSize, column.type, &bytes[j * rowBytes]);
    feeds.emplace(column.input, Tensor(column.type, bytes, shape));
  }
  return feeds;
}

bool Dataset::chooseOtherShapes() {
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (++choices_[i] < columns_[i].shapes.size()) return true;
    choices_[i] = 0;
  }
  return false;
}

void Dataset::tryOn(TrainingSession& session, size_t batchSize) {
  std::string firstCause;
  do {
    try {
      BatchStorage storage;
      session.score(batch(orderAsStored(std::min(batchSize, rows_)), storage));
      return;
    } catch (const Error& error) {
      if (firstCause.empty()) firstCause = error.what();
    }
  } while (chooseOtherShapes());
  fail("The first batch of ", label_, " does not fit the model. ", firstCause);
}

std::string Dataset::describeNonFinite(std::span<const uint32_t> rows) const {
  for (const Column& column : columns_) {
    if (column.shapes[0].empty()) continue;
    std::vector<double> values(rowSizeOf(column.shapes[0]));
    for (const uint32_t row : rows) {
      convert(column.array, row * values.size(), values.size(), GRADLET_FLOAT64,
              reinterpret_cast<std::byte*>(values.data()));
      for (const double value : values) {
        if (!std::isfinite(value)) return text(" The ", column.label, " holds ", value, " in row ", row, ".");
      }
    }
  }
  return "";
}

int feedTypeOf(const Input& input, std::span<const Loss> losses) {
  if (input.type != 0) return input.type;
  const auto loss = std::ranges::find(losses, input.name, &Loss::target);
  return loss != losses.end() && loss->classAxis ? GRADLET_INT64 : GRADLET_FLOAT32;
}

Dataset loadDataset(const DataSource& source, TrainingSession& session, Graph graph, const OptionSet& options,
                    size_t batchSize) {
  const std::vector<Input> inputs = inputsOf(session, graph);
  const std::vector<Loss> losses = options.losses();
  const std::map<std::string, std::string> arrays = arrayNamesFor(source, inputs);
  const NpzFile file(source.path);
  for (const auto& [input, array] : arrays) {
    if (file.contains(array)) continue;
    fail("There is no array '", array, "' in '", source.path, "' for the input '", input, "'. It has ",
         quotedList(file.arrayNames()), "; choose one with ", source.mappingFlag, " ", input, "=ARRAY.");
  }
  std::vector<Column> columns;
  for (const Input& input : inputs) {
    const std::string& name = arrays.at(input.name);
    columns.push_back(makeColumn(input, text("array '", name, "' in '", source.path, "'"), file.read(name), losses));
  }
  Dataset data(text("'", source.path, "'"), std::move(columns));
  // Artifacts declare all of their inputs, and may have no eval model to score with.
  const bool hasAddedInputs = std::ranges::count(inputs, 0, &Input::type) > 0;
  if ((graph == Graph::Eval || hasAddedInputs) && data.rows() >= session.fixedBatchSize())
    data.tryOn(session, batchSize);
  return data;
}

std::vector<uint32_t> orderAsStored(size_t rows) {
  std::vector<uint32_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

size_t chooseBatchSize(const TrainingSession& session, size_t asked) {
  const size_t fixed = session.fixedBatchSize();
  if (fixed == 0) return asked != 0 ? asked : kDefaultBatchSize;
  if (asked == 0 || asked == fixed) return fixed;
  throw Misuse("The model takes batches of exactly ", fixed, ", but --batch-size is ", asked,
               ". Leave it out; --accumulate makes one step of several batches.");
}

Batching cutIntoBatches(const Dataset& data, const TrainingSession& session, size_t batchSize, bool dropsLast) {
  const size_t spare = data.rows() % batchSize;
  if (session.fixedBatchSize() > 0 && spare > 0 && !dropsLast) {
    fail("The model takes batches of exactly ", batchSize, ", but the ", data.rows(), " examples in ", data.label(),
         " leave a last one of ", spare, ". Give --drop-last to leave it out.");
  }
  const size_t count = data.rows() / batchSize + (spare > 0 && !dropsLast ? 1 : 0);
  if (count == 0) fail("The ", data.rows(), " examples in ", data.label(), " do not fill a batch of ", batchSize, ".");
  return {batchSize, count};
}

}  // namespace gradlet::cli
