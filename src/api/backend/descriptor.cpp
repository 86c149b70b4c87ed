#include "api/backend/descriptor.h"

#include "api/backend/kinds.h"
#include "api/guard.h"

namespace glassdnn::api::backend {
namespace {

const Kind& find_kind(cudnnBackendDescriptorType_t type) {
  for (const Kind* kind : kKinds) {
    if (kind->type == type) return *kind;
  }
  checked_enum("descriptorType", type, CUDNN_BACKEND_OPERATION_ROPE_BWD_DESCRIPTOR);
  fail(Status::kNotSupported, "descriptor type {} is not implemented", static_cast<int>(type));
}

}  // namespace

Descriptor& Descriptor::from(std::string_view name, cudnnBackendDescriptor_t descriptor) {
  return deref(name, static_cast<Descriptor*>(descriptor));
}

void Descriptor::set(cudnnBackendAttributeName_t id, Input input) {
  const Attribute& attribute = find(id);
  input.name = attribute.name;
  if (finalized_) {
    fail(Status::kNotInitialized, "cannot set {}: the descriptor is finalized", attribute.name);
  }
  GLASSDNN_REQUIRE(attribute.set != nullptr, "{} is read-only", attribute.name);
  GLASSDNN_REQUIRE(input.count >= 0, "{} is given {} elements", attribute.name, input.count);
  if (input.count > 0 && input.elements == nullptr) {
    fail(Status::kNullPointer, "the array of elements for {} is null", attribute.name);
  }
  attribute.set(draft(), input);
  given_ |= uint64_t{1} << (&attribute - kind_->attributes.data());
}

void Descriptor::finalize() {
  if (finalized_) return;  // Clients also finalize the descriptors that we filled.
  uint64_t given = given_;
  for (const Attribute& attribute : kind_->attributes) {
    GLASSDNN_REQUIRE(!attribute.is_required || (given & 1) != 0, "{} is not set", attribute.name);
    given >>= 1;
  }
  draft().finalize();
  finalized_ = std::move(draft_);
}

void Descriptor::get(cudnnBackendAttributeName_t id, Output output) const {
  const Attribute& attribute = find(id);
  output.name = attribute.name;
  if (!finalized_) {
    fail(Status::kNotInitialized, "cannot get {}: the descriptor is not finalized", attribute.name);
  }
  GLASSDNN_REQUIRE(output.room >= 0, "{} elements of {} were asked for", output.room,
                   attribute.name);
  attribute.get(*finalized_, output);
}

void Descriptor::require_kind(std::string_view name, const Kind& kind) const {
  if (kind_ == &kind) return;
  fail(Status::kDescriptorType, "{} takes a descriptor of type {}, not {}", name, kind.name,
       kind_->name);
}

const Ref<State>& Descriptor::finalized(std::string_view name) const {
  if (!finalized_) {
    fail(Status::kNotFinalized, "the {} descriptor given as {} is not finalized", kind_->name,
         name);
  }
  return finalized_;
}

void Descriptor::adopt(Ref<State> state) {
  finalized_ = std::move(state);
  draft_.reset();
}

const Attribute& Descriptor::find(cudnnBackendAttributeName_t id) const {
  for (const Attribute& attribute : kind_->attributes) {
    if (attribute.id != id) continue;
    if (attribute.get == nullptr)
      fail(Status::kNotSupported, "{} is not supported", attribute.name);
    return attribute;
  }
  fail(Status::kBadParam, "a descriptor of type {} has no attribute {}", kind_->name,
       static_cast<int>(id));
}

State& Descriptor::draft() {
  if (!draft_) draft_ = kind_->create(*kind_);
  return *draft_;
}

extern "C" {

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t* descriptor) {
  return guard(__func__, [&] {
    non_null("descriptor", descriptor);
    *descriptor = new Descriptor(find_kind(descriptorType));
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return destroy(static_cast<Descriptor*>(descriptor));
}

cudnnStatus_t cudnnBackendInitialize(cudnnBackendDescriptor_t descriptor) {
  return guard(__func__, [&] { Descriptor::from("descriptor", descriptor).reset(); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void* arrayOfElements) {
  return guard(__func__, [&] {
    Descriptor::from("descriptor", descriptor)
        .set(attributeName, {{}, attributeType, elementCount, arrayOfElements});
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return guard(__func__, [&] { Descriptor::from("descriptor", descriptor).finalize(); });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t* elementCount,
                                       void* arrayOfElements) {
  return guard(__func__, [&] {
    Descriptor::from("descriptor", descriptor)
        .get(attributeName,
             {{}, attributeType, requestedElementCount, elementCount, arrayOfElements});
  });
}

}  // extern "C"
}  // namespace glassdnn::api::backend
