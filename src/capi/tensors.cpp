// The ABI's tensors.
#include <algorithm>
#include <utility>

#include "capi/handles.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

void* stringBlock(const std::vector<std::string>& strings) {
  size_t size = strings.size() * sizeof(char*) + 1;
  for (const std::string& string : strings) size += string.size();
  void* block = allocateForCaller(size);
  auto* pointers = static_cast<char**>(block);
  char* next = static_cast<char*>(block) + strings.size() * sizeof(char*);
  for (const std::string& string : strings) {
    *pointers++ = next;
    next = std::ranges::copy(string, next).out;
  }
  *next = '\0';
  return block;
}

bool overlap(const TensorView& a, const TensorView& b) {
  const auto aStart = reinterpret_cast<uintptr_t>(a.data);
  const auto bStart = reinterpret_cast<uintptr_t>(b.data);
  return std::max(aStart, bStart) < std::min(aStart + a.byteSize(), bStart + b.byteSize());
}

}  // namespace

GradletTensor* OrtCreateTensor(int type, void* data, size_t byte_length, const size_t* dims, size_t rank,
                               int location) {
  return guardedPointer([&] {
    requireCpuLocation(location);
    const std::span sizes = arrayOf(dims, rank, "list of dims");
    HostTensor tensor{.type = dtypeFromOnnx(type), .shape = Shape(sizes.begin(), sizes.end()), .data = data};
    if (tensor.type == DType::Undefined || isQuantizedFormat(tensor.type))
      fail(ErrorCode::NotImplemented, "The element type ", type, " is not supported.");
    const size_t width = tensor.type == DType::String ? sizeof(char*) : sizeOf(tensor.type);
    const uint64_t needed = static_cast<uint64_t>(elementCount(tensor.shape)) * width;
    require(byte_length >= needed && (data != nullptr || needed == 0), "A tensor of ", tensor.type, tensor.shape,
            " takes ", needed, " bytes, but ", data == nullptr ? 0 : byte_length, " were given.");
    require(reinterpret_cast<uintptr_t>(data) % width == 0, "The data of a ", tensor.type,
            " tensor must be aligned to ", width, " bytes.");
    if (tensor.type == DType::String) {
      for (const char* string : std::span(static_cast<char**>(data), needed / width))
        tensor.strings.emplace_back(textOf(string, "string"));
      // Room for the strings' numbers, should this tensor be given for an output.
      tensor.owner = Tensor(DType::String, tensor.shape);
      tensor.data = tensor.owner.data();
    }
    return new GradletTensor(std::move(tensor));
  });
}

int OrtGetTensorData(GradletTensor* tensor, int* type, void** data, size_t** dims, size_t* rank) {
  return guarded([&] {
    const HostTensor& contents = checked(tensor).tensor;
    require(type != nullptr && data != nullptr && dims != nullptr && rank != nullptr,
            "The result pointers must not be null.");
    std::unique_ptr<size_t, decltype(&std::free)> sizes(
        static_cast<size_t*>(allocateForCaller(contents.shape.size() * sizeof(size_t))), &std::free);
    std::ranges::copy(contents.shape, sizes.get());
    *data = contents.type == DType::String ? stringBlock(contents.strings) : contents.data;
    *type = static_cast<int>(contents.type);
    *rank = contents.shape.size();
    *dims = sizes.release();
  });
}

void OrtReleaseTensor(GradletTensor* tensor) { release(tensor); }

namespace gradlet::capi {

void requireCpuLocation(int location) {
  constexpr int kCpu = 1;
  constexpr int kPinnedCpu = 2;
  require(location == kCpu || location == kPinnedCpu, "Only tensors on the CPU are supported, but the location is ",
          location, ".");
}

OutputSlots::OutputSlots(Runtime& runtime, std::span<GradletTensor*> slots, Feeds feeds,
                         FunctionRef<std::string_view(size_t)> nameOf)
    : runtime_(runtime), slots_(slots), feeds_(feeds), nameOf_(nameOf) {}

OutputSlots::~OutputSlots() {
  if (isCommitted_) return;
  if (runtime_.device() != nullptr) runtime_.device()->dropOutputs();
  for (const size_t index : created_) release(std::exchange(slots_[index], nullptr));
}

void* OutputSlots::operator()(size_t index, DType type, const Shape& shape) const {
  if (slots_[index] == nullptr) {
    created_.push_back(index);
    slots_[index] = new GradletTensor(HostTensor::sharing(Tensor(type, shape)));
    return slots_[index]->tensor.data;
  }
  const TensorView given = checked(slots_[index]).tensor.view();
  require(given.type == type && std::ranges::equal(given.shape, shape), "The output '", nameOf_(index), "' is ", type,
          shape, ", but the tensor given for it is ", given.type, given.shape, ".");
  require(std::ranges::none_of(feeds_, [&](const TensorView& feed) { return overlap(feed, given); }),
          "The tensor given for the output '", nameOf_(index), "' shares memory with an input.");
  return given.data;
}

}  // namespace gradlet::capi
