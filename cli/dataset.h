// The arrays of a data file, matched to a session's inputs.
#pragma once

#include "descriptions.h"

namespace gradlet::cli {

/// An array, and the input that it feeds.
struct Column {
  std::string input;
  /// Names the array in errors.
  std::string label;
  Array array;
  int type = 0;
  /// As the input takes it. It may differ from the array's in axes of size 1.
  Shape shape;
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

 private:
  std::string label_;
  std::vector<Column> columns_;
  size_t rows_ = 0;
};

struct DataSource {
  std::string path;
  /// Each is INPUT=ARRAY.
  std::vector<std::string> mappings;
  /// The flag that gave those.
  std::string mappingFlag;
};

/// For the inputs of that graph.
Dataset loadDataset(const DataSource& source, TrainingSession& session, Graph graph, size_t batchSize);

/// 0, 1, 2 and so on.
std::vector<uint32_t> orderAsStored(size_t rows);

/// `asked` may be 0, for the default.
size_t chooseBatchSize(const TrainingSession& session, size_t asked);

}  // namespace gradlet::cli
