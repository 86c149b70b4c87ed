#include "problem/broadcast.h"

#include "base/error.h"

namespace glassdnn {

Dims per_channel_dims(const Tensor& tensor) {
  GLASSDNN_REQUIRE(tensor.rank() >= 2, "tensor {} has no channel axis", to_string(tensor));
  Dims dims = Dims::filled(tensor.rank(), 1);
  dims[1] = tensor.dim(1);
  return dims;
}

void TensorAdd::complete() {
  if (!y.present()) y = x;
}

void TensorAdd::validate() const {
  require_output("the sum", y);
  require_broadcasts("the addend", x, "the sum", y);
  require_same_type("the addend", x, "the sum", y);
}

void BiasGradient::complete() {
  if (!y.present()) y = x.dense_like(per_channel_dims(x));
}

void BiasGradient::validate() const {
  require_input("dy", x);
  require_output("db", y);
  GLASSDNN_REQUIRE(y.dims() == per_channel_dims(x), "db is {}, but dy ({}) needs {}",
                   to_string(y.dims()), to_string(x.dims()), to_string(per_channel_dims(x)));
  GLASSDNN_REQUIRE(compute_type_of(x.type()) == compute_type_of(y.type()), "db is {}, but dy is {}",
                   name_of(y.type()), name_of(x.type()));
}

Uses Broadcast::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return {{kX, "x", x, kInput}, {kY, "y", y, result_role(accumulates)}};
}

}  // namespace glassdnn
