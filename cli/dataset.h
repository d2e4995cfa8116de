// The arrays of a data file, matched to a session's inputs and cut into batches.
#pragma once

#include "descriptions.h"
#include "option_set.h"

namespace gradlet::cli {

/// An array, and the input that it feeds.
struct Column {
  std::string input;
  /// Names the array in errors.
  std::string label;
  Array array;
  int type = 0;
  /// The shapes that the array may be meant to have, the likeliest first. They differ in axes of size 1.
  std::vector<Shape> shapes;
};

/// The memory behind the tensors of some batches.
using BatchStorage = std::vector<std::vector<std::byte>>;

class Dataset {
 public:
  /// `label` names the data in errors.
  Dataset(std::string label, std::vector<Column> columns);

  const std::string& label() const { return label_; }
  size_t rows() const { return rows_; }
  /// Scalars pass to every batch as they are.
  Tensors batch(std::span<const uint32_t> rows, BatchStorage& storage) const;

  /// Scores the first batch, which finds most mistakes before any training. Only the engine knows the shapes that a
  /// loss takes, so this also settles which of its shapes each column has.
  void tryOn(TrainingSession& session, size_t batchSize);

  /// A sentence on the first number in these rows that is not finite, or nothing.
  std::string describeNonFinite(std::span<const uint32_t> rows) const;

 private:
  /// Moves on to the next combination of shapes, if there is one.
  bool chooseOtherShapes();
  const Shape& shapeOf(size_t column) const { return columns_[column].shapes[choices_[column]]; }

  std::string label_;
  std::vector<Column> columns_;
  std::vector<size_t> choices_;
  size_t rows_ = 0;
};

struct DataSource {
  std::string path;
  /// Each is INPUT=ARRAY.
  std::vector<std::string> mappings;
  /// The flag that gave those.
  std::string mappingFlag;
};

/// What the input declares, or else what its loss takes.
int feedTypeOf(const Input& input, std::span<const Loss> losses);

/// For the inputs of that graph.
Dataset loadDataset(const DataSource& source, TrainingSession& session, Graph graph, const OptionSet& options,
                    size_t batchSize);

/// 0, 1, 2 and so on.
std::vector<uint32_t> orderAsStored(size_t rows);

/// How a data set is cut.
struct Batching {
  size_t size = 0;
  size_t count = 0;

  /// The rows of that batch.
  std::span<const uint32_t> rowsOf(size_t batch, std::span<const uint32_t> order) const {
    return order.subspan(batch * size, std::min(size, order.size() - batch * size));
  }
};

/// `asked` may be 0, for the default.
size_t chooseBatchSize(const TrainingSession& session, size_t asked);
Batching cutIntoBatches(const Dataset& data, const TrainingSession& session, size_t batchSize, bool dropsLast);

}  // namespace gradlet::cli
