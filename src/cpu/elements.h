// How the CPU engines reach tensors: by logical index, as doubles. Each result is rounded to its
// type only when it is stored.
#pragma once

#include <array>
#include <cmath>

#include "base/parallel.h"
#include "base/tensor.h"

namespace glassdnn::cpu {

using Index = std::array<int64_t, kMaxRank>;

// A tensor with its data. Axes of extent 1 broadcast: any coordinate is valid there.
class View {
 public:
  View(const Tensor& tensor, void* data) : tensor_(tensor), data_(data) {}

  bool present() const { return tensor_.present() && data_ != nullptr; }
  const Tensor& tensor() const { return tensor_; }
  void* data() const { return data_; }

  int64_t offset(const Index& index) const {
    int64_t sum = 0;
    for (int axis = 0; axis < tensor_.rank(); ++axis) sum += index[axis] * tensor_.stride(axis);
    return sum;
  }
  double at_offset(int64_t offset) const { return load_element(tensor_.type(), data_, offset); }
  double operator[](const Index& index) const { return at_offset(offset(index)); }
  // As if zeros surrounded the tensor.
  double or_zero(const Index& index) const {
    for (int axis = 0; axis < tensor_.rank(); ++axis) {
      if (index[axis] < 0 || index[axis] >= tensor_.dim(axis)) return 0;
    }
    return (*this)[index];
  }
  void store(const Index& index, double value) const {
    store_element(tensor_.type(), data_, offset(index), value);
  }

 private:
  Tensor tensor_;
  void* data_;
};

// An output that becomes alpha * value + beta * itself. It is never read if beta is 0.
struct BlendedOutput {
  View view;
  double alpha, beta;

  void store(const Index& index, double value) const {
    view.store(index, beta == 0 ? alpha * value : alpha * value + beta * view[index]);
  }
};

// A rectangular set of indices, in order with the last axis fastest.
struct Box {
  Dims extents;
  Index first{};

  int64_t size() const { return extents.product(); }

  // The index at place `number` of the order.
  Index operator[](int64_t number) const {
    Index index = first;
    for (int axis = extents.size() - 1; number > 0; --axis) {
      index[axis] += number % extents[axis];
      number /= extents[axis];
    }
    return index;
  }

  // The inverse of operator[].
  int64_t number_of(const Index& index) const {
    int64_t number = 0;
    for (int axis = 0; axis < extents.size(); ++axis) {
      number = number * extents[axis] + index[axis] - first[axis];
    }
    return number;
  }

  template <class Visit>
  void for_range(int64_t begin, int64_t end, Visit visit) const {
    Index index = (*this)[begin];
    for (int64_t number = begin; number < end; ++number) {
      visit(index);
      for (int axis = extents.size() - 1; axis >= 0; --axis) {
        if (++index[axis] < first[axis] + extents[axis]) break;
        index[axis] = first[axis];
      }
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for_range(0, size(), visit);
  }

  // Compensated (Neumaier), so that its error does not grow with the number of terms.
  template <class Term>
  double sum(Term term) const {
    double total = 0;
    double lost = 0;
    for_each([&](const Index& index) {
      const double value = term(index);
      const double next = total + value;
      lost += std::abs(total) >= std::abs(value) ? (total - next) + value : (value - next) + total;
      total = next;
    });
    return std::isfinite(total) ? total + lost : total;
  }
};

// Calls visit(index) for every index within `dims`, in parallel.
template <class Visit>
void for_each_element(const Dims& dims, Visit visit) {
  const Box all{dims};
  parallel_for(all.size(), 1,
               [&](int64_t begin, int64_t end) { all.for_range(begin, end, visit); });
}

// Calls visit(box) for every slice of `dims`, in parallel. A slice is whole on the axes where
// `slices` has extent 1, and one element thick on the others. One thread sees all of a slice, so
// sums over it have a fixed order.
template <class Visit>
void for_each_slice(const Dims& dims, const Dims& slices, Visit visit) {
  Dims extents = dims;
  for (int axis = 0; axis < dims.size(); ++axis) extents[axis] /= slices[axis];
  parallel_for(slices.product(), extents.product(), [&](int64_t begin, int64_t end) {
    Box{slices}.for_range(begin, end, [&](const Index& first) { visit(Box{extents, first}); });
  });
}

}  // namespace glassdnn::cpu
