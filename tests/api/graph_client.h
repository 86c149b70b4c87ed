// Builds and runs any backend graph, and computes what to expect of it with plain arrays.
#pragma once

#include <deque>
#include <functional>
#include <random>

#include "tests/api/backend_client.h"

namespace glassdnn::tests {

using Numbers = std::vector<double>;

// Row-major. Axes of extent 1 broadcast.
struct Array {
  Longs dims;
  Numbers values;

  static Array of(const Longs& dims, const std::function<double(const Longs&)>& element);
  double at(const Longs& index) const;
};

// The two arrays broadcast to each other.
Array zip(const Array& a, const Array& b, const std::function<double(double, double)>& function);
Array map(const Array& a, const std::function<double(double)>& function);
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator*(const Array& a, double factor);
// Each extent of `dims` divides a's, and neighbours are summed.
Array sum(const Array& a, const Longs& dims);
// The opposite: each element fills its neighbourhood.
Array spread(const Array& a, const Longs& dims);
// These two work on the last two axes.
Array transposed(const Array& a);
Array product(const Array& a, const Array& b);
// The gradient of the sum of weights * function(x), by central differences.
Array gradient(const std::function<Array(const Array&)>& function, const Array& x,
               const Array& weights);

// With a last extent of 1.
Longs rows_of(Longs dims);
// Dense, with the axes in `order` from the outermost. An empty order is row-major.
Longs strides_of(const Longs& dims, Longs order = {});

struct Layout {
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  Longs strides;      // Row-major if empty.
  size_t offset = 0;  // In bytes, of the pointer from the alignment that is declared.
};

// Each type is once the first of a pair and once the second.
std::vector<std::pair<cudnnDataType_t, cudnnDataType_t>> pairs_of_types();

class GraphTest : public testing::Test {
 protected:
  struct Tensor {
    Descriptor descriptor{CUDNN_BACKEND_TENSOR_DESCRIPTOR};
    int64_t uid = 0;
    Longs dims;
    Layout layout;
    std::shared_ptr<Buffer> buffer;
    int64_t host_value = 0;  // Its bytes.
    bool is_by_value = false;
  };
  using Ref = const Tensor*;
  // A null tensor is left out.
  using Operands = std::vector<std::pair<cudnnBackendAttributeName_t, Ref>>;

  // From -1 to 1, and small integers.
  Array reals(const Longs& dims);
  Array integers(const Longs& dims, int least = -3, int most = 3);
  int pick(int least, int most);

  Ref input(const Array& array, const Layout& layout = {});
  // It starts with all bits set, which is NaN.
  Ref output(const Longs& dims, const Layout& layout = {});
  Ref inner(const Longs& dims, const Layout& layout = {});
  Ref by_value(double value, cudnnDataType_t type = CUDNN_DATA_FLOAT);
  Ref constant(double value, cudnnDataType_t type = CUDNN_DATA_FLOAT);
  // Another description of the memory of `stored`.
  Ref alias(Ref stored, const Longs& dims, const Layout& layout = {});

  // Attributes can still be set on what add() returns.
  Descriptor add(cudnnBackendDescriptorType_t type, const Operands& operands);
  // These return y, which is virtual if it is null.
  Ref apply(const Descriptor& function, const std::vector<Ref>& inputs, Ref y = nullptr);
  Ref apply(cudnnPointwiseMode_t mode, const std::vector<Ref>& inputs, Ref y = nullptr);
  Ref index(Ref model, int64_t axis);
  Ref reduce(cudnnReduceTensorOp_t operation, Ref x, Ref y);
  Ref reshape(Ref x, Ref y);
  Ref slice(Ref x, const Longs& start, const Longs& limit, Ref y, const Longs& step = {});
  // As NVIDIA's front end does it, by a reshape of a row-major tensor.
  Ref transpose(Ref x, cudnnDataType_t type = CUDNN_DATA_FLOAT);
  Ref multiply(Ref a, Ref b, Ref c, const Operands& overrides = {}, double padding = 0);
  // Gives an SDPA node the subgraph that `modifier` makes of scores with these extents.
  using Modifier = std::function<Ref(Ref)>;
  void modify(const Descriptor& node, const Longs& dims, const Modifier& modifier,
              cudnnBackendAttributeName_t name = CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH);

  // The status of the first descriptor that fails. A graph without engines is asked for one.
  cudnnStatus_t build();
  // Runs the first configuration that is allowed, or else the first.
  void run(bool allows_tensor_cores = false);
  // Runs every configuration, and calls `check` after each.
  void run_each(const std::function<void()>& check);
  cudnnStatus_t execute_without(Ref missing);
  int64_t workspace_bytes() const { return workspace_bytes_; }
  // Starts another graph.
  void clear();

  static Array read(Ref tensor);
  // Within `tolerance` times the largest finite expected magnitude, or 1.
  static testing::AssertionResult holds(Ref tensor, const Array& expected, double tolerance = 2e-5);

  Handle handle;
  std::vector<Descriptor> operations;
  bool has_dynamic_shapes = false;
  // Has run() store its plan, and run what it loads from that.
  bool reloads_plan = false;
  // For the variant pack.
  Longs new_uids;
  std::vector<Longs> new_dims, new_strides;

 private:
  Descriptor describe() const;
  cudnnStatus_t execute(const Descriptor& config, Ref missing);
  Tensor& declare(const Longs& dims, const Layout& layout);

  std::deque<Tensor> tensors_;
  std::mt19937 random_{1};
  bool allows_tensor_cores_ = false;
  int64_t workspace_bytes_ = 0;
};

}  // namespace glassdnn::tests

#define OPERAND(name, tensor) \
  { CUDNN_ATTR_OPERATION_##name, tensor }
