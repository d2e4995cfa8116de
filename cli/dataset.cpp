#include "dataset.h"

#include <algorithm>
#include <numeric>

#include "npz.h"
#include "option_set.h"
#include "text.h"

namespace gradlet::cli {
namespace {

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

/// Gives the column the first of the input's forms that its array fits, if there is one.
bool takeForm(Column& column, const Input& input) {
  for (const Form& form : input.forms) {
    const std::optional<Shape> fitted = form.dims ? fitShape(column.array.shape, *form.dims) : column.array.shape;
    if (!fitted) continue;
    column.type = form.type;
    column.shape = *fitted;
    return true;
  }
  return false;
}

[[noreturn]] void refuseShape(const Column& column, const Input& input) {
  std::vector<std::string> expected;
  for (const Dimension& dimension : input.forms[0].dims.value_or(std::vector<Dimension>()))
    expected.push_back(expected.empty() ? "N" : dimension.label);
  fail("The ", column.label, " has shape ", shapeText(column.array.shape), ", but the input '", input.name, "' takes [",
       join(expected), "]", expected.empty() ? "." : " for N examples.");
}

void requireValues(const Column& column) {
  if (const std::optional<Misfit> misfit = findMisfit(column.array, column.type)) {
    fail("The ", column.label, " holds ", misfit->value, " in row ", misfit->index / rowSizeOf(column.array.shape),
         ", but the input '", column.input, "' takes ", numberType(column.type).name, ".");
  }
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
    : label_(std::move(label)), columns_(std::move(columns)) {
  const Column* first = nullptr;
  for (const Column& column : columns_) {
    if (column.shape.empty()) continue;
    const size_t rows = column.shape[0];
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
  for (const Column& column : columns_) {
    Shape shape = column.shape;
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

Dataset loadDataset(const DataSource& source, TrainingSession& session, Graph graph, size_t batchSize) {
  std::vector<Input> inputs = inputsOf(session, graph);
  const std::map<std::string, std::string> arrays = arrayNamesFor(source, inputs);
  const NpzFile file(source.path);
  for (const auto& [input, array] : arrays) {
    if (file.contains(array)) continue;
    fail("There is no array '", array, "' in '", source.path, "' for the input '", input, "'. It has ",
         quotedList(file.arrayNames()), "; choose one with ", source.mappingFlag, " ", input, "=ARRAY.");
  }
  std::vector<Column> columns;
  std::map<std::string, Shape> batchShapes;
  for (const Input& input : inputs) {
    const std::string& name = arrays.at(input.name);
    Column& column = columns.emplace_back(
        Column{input.name, text("array '", name, "' in '", source.path, "'"), file.read(name), input.forms[0].type});
    column.shape = column.array.shape;
    if (input.isAddedByLoss) continue;
    if (!takeForm(column, input)) refuseShape(column, input);
    Shape& shape = batchShapes[input.name] = column.shape;
    if (!shape.empty()) shape[0] = batchSize;
  }
  const std::string label = text("'", source.path, "'");
  try {
    if (batchShapes.size() < inputs.size()) inputs = inputsOf(session, graph, batchShapes);
  } catch (const Error& error) {
    fail("The arrays of ", label, " do not fit the model. ", error.what());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!takeForm(columns[i], inputs[i])) refuseShape(columns[i], inputs[i]);
    requireValues(columns[i]);
  }
  return {label, std::move(columns)};
}

std::vector<uint32_t> orderAsStored(size_t rows) {
  std::vector<uint32_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

size_t chooseBatchSize(const TrainingSession& session, size_t asked) {
  size_t size = 0;
  blamingFlags([&] { detail::check(GradletChooseBatchSize(session.get(), asked, &size)); });
  return size;
}

}  // namespace gradlet::cli
