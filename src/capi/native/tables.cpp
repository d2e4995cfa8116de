// Feeds a cursor from tensors that hold a whole data set. JavaScript gathers the rows itself, since copying the set
// into WebAssembly would double it.
#include <cstring>

#include "capi/cursor.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

Tensor gatherRows(const TensorView& column, std::span<const uint32_t> rows, std::string_view name) {
  Shape shape(column.shape.begin(), column.shape.end());
  shape[0] = std::ssize(rows);
  Tensor batch = Tensor::unfilled(column.type, shape);
  const size_t rowSize = batch.byteSize() / rows.size();
  for (size_t i = 0; i < rows.size(); ++i) {
    require(rows[i] < column.shape[0], "The input '", name, "' has only ", column.shape[0],
            " rows, but needs one for every example.");
    if (rowSize > 0)
      std::memcpy(batch.data() + i * rowSize, static_cast<const std::byte*>(column.data) + rows[i] * rowSize, rowSize);
  }
  return batch;
}

}  // namespace

int GradletFinishTaskFromTable(GradletCursor* cursor, GradletTensor* const* inputs, size_t input_count) {
  return guarded([&] {
    Cursor& live = checked(cursor).live();
    const Task task = live.task();
    if (task.batchCount == 0) return live.finish({});
    const Computation& computation = cursor->computationFor(task);
    std::vector<TensorView> table;
    appendFeeds(computation, arrayOf(inputs, input_count, "list of inputs"), table);
    require(!task.rows.empty() && table.size() == computation.inputs().size(),
            "A table needs a tensor for each input, and its count of rows among the cursor's options.");
    std::vector<std::vector<TensorView>> feeds(task.batchCount, table);
    std::vector<Tensor> gathered;
    gathered.reserve(feeds.size() * table.size());
    for (size_t batch = 0; batch < feeds.size(); ++batch) {
      const std::span rest = task.rows.subspan(batch * task.batchSize);
      const std::span rows = rest.first(std::min<size_t>(task.batchSize, rest.size()));
      for (size_t i = 0; i < table.size(); ++i) {
        if (!table[i].shape.empty())
          feeds[batch][i] = gathered.emplace_back(gatherRows(table[i], rows, computation.inputs()[i].name)).view();
      }
    }
    live.finish(std::vector<Feeds>(feeds.begin(), feeds.end()));
  });
}

int GradletChooseBatchSize(GradletTrainingSession* session, size_t asked, size_t* size) {
  return guarded([&] {
    OptionTree options;
    if (asked != 0) options["batchSize"] = static_cast<double>(asked);
    required(size, "size") = chooseBatchSize(Option(options)["batchSize"], checked(session).session.batchRules());
  });
}
