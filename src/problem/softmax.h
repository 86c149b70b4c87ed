#pragma once

#include "problem/mapping.h"

namespace glassdnn {

// Backward reads y and dy only; its x just repeats dx's layout.
struct Softmax : Mapping {
  static constexpr std::string_view kName = "softmax";

  bool logarithm = false;
  // Normalizes over every axis but the batch, instead of over the channel axis.
  bool per_instance = false;

  static constexpr auto fields() {
    return joined(mapping_fields(), field_list(Field("log", &Softmax::logarithm),
                                               Field("instance", &Softmax::per_instance)));
  }
  Uses uses(ScalarValues scalars) const;
  void validate() const;
  bool operator==(const Softmax&) const = default;
};

}  // namespace glassdnn
