// What the readers of the two FlatBuffers formats share.
#pragma once

#include "array_generated.h"
#include "base/function_ref.h"
#include "base/tensor.h"

namespace gradlet {

class FlatFile {
 public:
  /// Fails unless `isValid` accepts the file. `sideFile` holds the tensors that are stored outside of it.
  FlatFile(Bytes file, FunctionRef<bool(flatbuffers::Verifier&)> isValid, Bytes sideFile = {});

  const void* data() const { return file_.data(); }

  Tensor read(const stored::Array& array);
  /// Absent strings and lists are empty.
  std::string read(const flatbuffers::String* string);

  template <class Number>
  std::vector<Number> read(const flatbuffers::Vector<Number>* list) {
    if (list == nullptr || list->empty()) return {};
    spend(list->size() * sizeof(Number));
    // The verifier does not promise that the elements are aligned.
    std::vector<Number> numbers(list->size());
    std::memcpy(numbers.data(), list->Data(), numbers.size() * sizeof(Number));
    return numbers;
  }

  std::vector<std::string> read(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* list);

 private:
  /// Tables may share their contents, which would let a small file unfold into any amount of memory.
  void spend(uint64_t bytes);

  std::shared_ptr<std::byte> alignedCopy_;
  Bytes file_;
  Bytes sideFile_;
  uint64_t budget_;
};

template <class Table, class Visit>
void forEach(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables, const Visit& visit) {
  if (tables == nullptr) return;
  for (const Table* table : *tables) visit(*table);
}

}  // namespace gradlet
