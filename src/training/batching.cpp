#include "training/batching.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/detailed_error.h"
#include "base/random.h"

namespace gradlet {

void shuffleRows(uint32_t key, std::span<uint32_t> order) {
  std::iota(order.begin(), order.end(), 0U);
  // std::shuffle would give another order in each standard library, and a resumed epoch needs the same.
  for (size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[scrambleKey(scrambleKey(key) + i) % (i + 1)]);
}

int64_t chooseBatchSize(const Option& batchSize, BatchRules rules) {
  constexpr int64_t kDefault = 32;
  const int64_t fixedSize = rules.fixedSize;
  const int64_t usual = rules.exportedSize > 1 ? rules.exportedSize : kDefault;
  const int64_t size = batchSize.count(fixedSize > 0 ? fixedSize : usual);
  if (fixedSize == 0 || size == fixedSize) return size;
  failOnOption(batchSize.key(), "The model takes batches of exactly ", fixedSize, ", but 'batchSize' is ", size,
               ". Leave it out; 'accumulate' makes one step of several batches.");
}

Batching::Batching(const Option& data, std::string_view defaultName, const Option& settings, BatchRules rules)
    : name_(data["name"].text(defaultName)),
      rows_(data["rows"].integer(0, 0, INT32_MAX)),
      batchSize_(chooseBatchSize(settings["batchSize"], rows_.empty() ? BatchRules() : rules)),
      rowsPerExample_(rules.rowsPerExample),
      isSizeFixed_(rules.fixedSize > 0),
      dropsLast_(settings["dropLast"].flag(false)),
      mayKeepBatchOfOne_(rules.exportedSize == 1 && !settings["batchSize"].exists()) {
  if (settings["accumulate"].exists() && rowsPerExample_ == 1) keepBatchOfOne();
  data.allowOnly({"rows", "name"});
  require(!rows_.empty() || !data["rows"].exists(), "There are no examples in ", name_, ".");
  require(rows_.empty() || (rowCount() % rowsPerExample_ == 0 && batchSize_ % rowsPerExample_ == 0),
          "The loss takes rows in pairs, but ", name_, " has ", rowCount(), " rows in batches of ", batchSize_, ".");
  std::iota(rows_.begin(), rows_.end(), 0U);
}

Batching Batching::holdOut(double share, bool choosesLast) {
  const int64_t total = rowCount();
  const int64_t count =
      rowsPerExample_ *
      std::max<int64_t>(std::llround(share * static_cast<double>(total) / static_cast<double>(rowsPerExample_)), 1);
  if (count >= total) {
    failOnOption("validation", "A 'validation' of ", share, " leaves none of the ", total, " examples in ", name_,
                 " to train on.");
  }
  // The choice does not follow the seed, so that no later run trains on what an earlier one held out.
  arrange(choosesLast ? std::nullopt : std::optional<uint32_t>(0));
  std::vector<uint8_t> isHeld(total);
  for (int64_t i = total - count; i < total; ++i) isHeld[order_.empty() ? i : order_[i]] = 1;
  order_.clear();
  rows_.clear();
  Batching held = *this;
  held.dropsLast_ = dropsLast_ && isSizeFixed_;
  for (uint32_t row = 0; row < total; ++row) (isHeld[row] != 0 ? held.rows_ : rows_).push_back(row);
  return held;
}

void Batching::requireBatches() const {
  if (isStream()) return;
  require(!isSizeFixed_ || dropsLast_ || rowCount() % batchSize_ == 0, "The model takes batches of exactly ",
          batchSize_, ", but the ", rowCount(), " examples in ", name_, " leave a last one of ",
          rowCount() % batchSize_, ". Give 'dropLast' to leave it out.");
  require(batchCount() > 0, "The ", rowCount(), " examples in ", name_, " do not fill a batch of ", batchSize_, ".");
}

void Batching::arrange(std::optional<uint32_t> shuffleKey) {
  order_.resize(shuffleKey ? rows_.size() : 0);
  const auto group = static_cast<size_t>(rowsPerExample_);
  shuffleRows(shuffleKey.value_or(0), std::span(order_).first(order_.size() / group));
  // Going backward, each example's place is read before its rows overwrite it.
  for (size_t i = order_.size(); i-- > 0;) order_[i] = rows_[order_[i / group] * group + i % group];
}

std::span<const uint32_t> Batching::rowsOf(int64_t firstBatch, int64_t count) const {
  const int64_t start = std::min(firstBatch, batchCount()) * batchSize_;
  const int64_t end = std::min(std::min(firstBatch + count, batchCount()) * batchSize_, rowCount());
  return start >= end ? std::span<const uint32_t>()
                      : std::span(order_.empty() ? rows_ : order_).subspan(start, end - start);
}

}  // namespace gradlet
