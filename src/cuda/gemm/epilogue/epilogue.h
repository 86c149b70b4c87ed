// The host's side of epilogue.cuh.
#pragma once

#include "cuda/expression/source.h"
#include "cuda/gemm/epilogue/epilogue_parameters.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/launcher.h"
#include "problem/convolution.h"
#include "problem/matmul.h"

namespace glassdnn::cuda {

// Holds an epilogue's parameters that are known at plan time. bind() adds a run's pointers and
// scalars. Kernels know only expressions, so a problem's alpha, addend, bias and activation become
// the first steps of its own.
//
// An `order` lists the result's axes. The last holds the channels, and the others are the digits of
// a pixel's number, the most significant first.
class Epilogue {
 public:
  static Dims natural_order(int rank);
  static Dims channels_last_order(int rank);

  Epilogue(const Convolution& problem, const Dims& order);
  explicit Epilogue(const Convolution& problem)
      : Epilogue(problem, channels_last_order(problem.x.rank())) {}
  Epilogue(const Matmul& problem, const Dims& order);

  // For split-K: stores the raw accumulators densely in the workspace. `element` is the operands'
  // type.
  static Epilogue of_partials(DataType element, int64_t pixels, int64_t channels);

  DataType element() const { return element_; }
  int64_t pixels() const { return fixed_.pixels; }
  int64_t channels() const { return fixed_.channels; }

  // Whether each total is a channel's or a pixel's, in a result that runs along its channels.
  bool has_simple_totals() const;
  // As kIsChannelwise and kRunsAlongPixels in epilogue.cuh.
  bool is_channelwise() const;
  bool runs_along_pixels() const { return runs_along_pixels_; }
  // The registers that one channel's inputs take, of those that vary with the pixel or the others.
  double registers_of_inputs(bool varying) const;
  PortRole role_of(const Tensor& output) const;

  // The kernel called `name` in src/cuda/`folder`/`name`.cu, with the macros of epilogue.cuh.
  KernelSpec kernel(std::string_view folder, std::string_view name) const;
  EpilogueParameters bind(const Arguments& arguments) const;

 private:
  static constexpr int kWorkspace = -1;

  struct Port {
    int operand;
    Tensor tensor;
    int lanes = 0;
    PixelSpacing spacing = kSameForAll;
    PortRole role = kStored;
  };

  explicit Epilogue(DataType element) : element_(element) {}
  void describe(const Fusion& fusion, const Port& result, const Port& addend, const Port& bias);
  void lay_out(const Dims& order);
  std::string list_ports(size_t begin, size_t end) const;

  DataType element_;
  Expression expression_;
  ScalarPacker pack_scalars_{expression_};
  ActivationFunction activation_;
  std::vector<Port> ports_;  // In the order of EpilogueParameters::tensors.
  size_t outputs_ = 1;
  int coordinates_ = 0;
  int channel_axis_ = 0;
  int pixel_axes_ = 0;
  bool runs_along_pixels_ = false;
  EpilogueParameters fixed_{};
};

// Whether the ChannelTotals of totals.cuh, in a forward pass or a data gradient, serve all of the
// problem's totals.
bool has_only_channel_totals(const Convolution& problem);

}  // namespace glassdnn::cuda
