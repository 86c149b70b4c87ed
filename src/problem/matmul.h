#pragma once

#include "problem/fusion.h"

namespace glassdnn {

// c[..., i, j] = alpha * (sum over l of a[..., i, l] * b[..., l, j]) + beta * c[..., i, j],
// passed through the Fusion, and rounded once. Unless `accumulates`, c is never read.
//
// The tensors have one rank, of at least 2, and any strides: a transposed operand is one with its
// strides swapped. On each leading axis, a factor's extent divides c's, and neighbouring products
// share an entry: with 8 in c and 2 in b, products 0 to 3 use b's entry 0. An extent of 1 thus
// broadcasts.
//   matmul a=bf16:1x512x768 b=bf16:1x768x3072 f=gelu(add(sum,x0)) in=bf16:1x1x3072
struct Matmul : Fusion {
  static constexpr std::string_view kName = "matmul";
  enum Operand { kA, kB, kC, kRowLimits, kColumnLimits, kKLimits };
  enum Scalar { kAlpha, kBeta };

  // a and b have one type, which may be int8. c has its own.
  Tensor a, b, c;
  // fp32 factors may be rounded to TF32.
  bool allows_tf32 = false;
  bool accumulates = false;
  // Optional overrides of M, N and K for each product: int32, with extent 1 on the last two axes,
  // and broadcast to c on the others. Values are clamped to the extent and to 0. Terms past the
  // depth's limit are left out, whatever the factors hold there. Past the other two limits,
  // `padding` takes the place of the sum.
  Tensor row_limits, column_limits, k_limits;
  double padding = 0;

  static constexpr auto fields() {
    using Self = Matmul;
    return joined(
        field_list(Field("a", &Self::a), Field("b", &Self::b), Field("c", &Self::c),
                   Field("tf32", &Self::allows_tf32), Field("accumulates", &Self::accumulates),
                   Field("m", &Self::row_limits), Field("n", &Self::column_limits),
                   Field("k", &Self::k_limits), Field("padding", &Self::padding)),
        fusion_fields());
  }

  DataType type() const { return a.type(); }
  // As Convolution has them.
  static Operand first_factor() { return kA; }
  static Operand result_operand() { return kC; }
  const Tensor& result() const { return c; }
  Tensor& tensor(Operand operand) { return *std::array{&a, &b, &c}.at(operand); }
  const Tensor& tensor(Operand operand) const { return *std::array{&a, &b, &c}.at(operand); }

  int row_axis() const { return a.rank() - 2; }
  int column_axis() const { return a.rank() - 1; }
  int64_t rows() const { return a.dim(row_axis()); }
  int64_t columns() const { return b.dim(column_axis()); }
  int64_t size_k() const { return a.dim(column_axis()); }
  bool has_limits() const {
    return row_limits.present() || column_limits.present() || k_limits.present();
  }
  double flops() const;
  // The least extents that a and b imply for c.
  Dims output_dims() const;

  Uses uses(ScalarValues scalars) const;
  // A c that is left out is row-major, in the factors' type, or in int32 for int8.
  void complete();
  void validate() const;
  bool operator==(const Matmul&) const = default;
};

}  // namespace glassdnn
