// The backend API's protocol, as PyTorch and XLA use it.

#include <algorithm>
#include <cmath>
#include <thread>

#include "tests/api/backend_client.h"

namespace glassdnn::tests {
namespace {

using namespace example;

Descriptor example_graph(Pass pass, cudnnHandle_t handle = nullptr, int64_t alignment = 32) {
  return graph_of({convolution(pass, tensor('x', kXDims, CUDNN_DATA_FLOAT, alignment),
                               tensor('w', kWDims), tensor('y', kYDims))},
                  handle);
}

void expect_right_result(cudnnHandle_t handle, const Descriptor& plan, Pass pass) {
  const Buffer x(pass == Pass::kData ? Values(6, NAN) : kX);
  const Buffer w(pass == Pass::kFilter ? Values(8, NAN) : kW);
  const Buffer y(pass == Pass::kForward ? Values(4, NAN) : kDy);
  EXPECT_OK(execute(handle, plan, {{'x', x}, {'y', y}, {'w', w}}));
  EXPECT_EQ(x.read(), pass == Pass::kData ? kDx : kX);
  EXPECT_EQ(w.read(), pass == Pass::kFilter ? kDw : kW);
  EXPECT_EQ(y.read(), pass == Pass::kForward ? kY : kDy);
}

Descriptor engine_of(const Descriptor& config) {
  return config.get_all(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
}

// The engine's index, then each knob's type and value: what clients store.
Longs identity_of(const Descriptor& config) {
  Longs identity{engine_of(config).get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)};
  for (const Descriptor& knob :
       config.get_all(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                      CUDNN_KNOB_TYPE_COUNTS)) {
    identity.push_back(
        knob.get<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE));
    identity.push_back(knob.get(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  return identity;
}

Longs notes_of(const Descriptor& config) {
  const Descriptor engine = engine_of(config);
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  int64_t count = -1;
  EXPECT_OK(cudnnBackendGetAttribute(engine.raw(), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                     CUDNN_TYPE_NUMERICAL_NOTE, notes.size(), &count,
                                     notes.data()));
  EXPECT_EQ(engine.count(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, notes.size()),
            count);
  return {notes.begin(), notes.begin() + count};
}

Descriptor engine_at(const Descriptor& graph, int64_t index) {
  return Descriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
      .refer(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph})
      .set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {index});
}

Descriptor config_of(const Descriptor& engine, int64_t value,
                     cudnnBackendKnobType_t type = CUDNN_KNOB_TYPE_KERNEL_CFG) {
  const Descriptor knob = Descriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
                              .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, type)
                              .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, {value});
  return Descriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
      .refer(CUDNN_ATTR_ENGINECFG_ENGINE, {engine})
      .refer(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, {knob});
}

// The configurations are all that is left of the handle, tensors, operation, graph and heuristics.
TEST(Backend, FollowsPyTorchsSequenceForEveryPass) {
  for (const Pass pass : {Pass::kForward, Pass::kData, Pass::kFilter}) {
    const auto configs = configs_of(example_graph(pass, Handle()));
    for (const Descriptor& config : configs) {
      const Longs notes = notes_of(config);
      EXPECT_TRUE(notes.empty() || notes == Longs{CUDNN_NUMERICAL_NOTE_TENSOR_CORE});
      const int64_t bytes = config.get(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE);
      const Descriptor plan = plan_of(config).finalized();
      EXPECT_EQ(identity_of(config).at(1), CUDNN_KNOB_TYPE_KERNEL_CFG);
      EXPECT_EQ(plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE), bytes);
      expect_right_result(Handle(), plan, pass);
    }
  }
}

TEST(Backend, EveryHeuristicModeEndsWithAnEngineThatAsksNothing) {
  for (const auto mode :
       {CUDNN_HEUR_MODE_INSTANT, CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK}) {
    const Descriptor last = configs_of(example_graph(Pass::kFilter), mode).back();
    EXPECT_EQ(notes_of(last), Longs{});
    EXPECT_EQ(last.get(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE), 0);
  }
}

// TF32 rounds 1 + 2^-20 to 1.
TEST(Backend, EnginesWithoutTheTensorCoreNoteComputeInFp32) {
  constexpr int64_t kChannels = 64;
  const Longs images{1, kChannels, 16, 16};
  const float value = 1 + std::ldexp(1.0F, -20);
  Values identity(kChannels * kChannels);
  for (int channel = 0; channel < kChannels; ++channel) identity[channel * (kChannels + 1)] = 1;
  const Buffer x(Values(kChannels * 256, value)), w(identity);
  int checked = 0;
  for (const Descriptor& config : configs_of(graph_of(
           {convolution(Pass::kForward, tensor('x', images),
                        tensor('w', {kChannels, kChannels, 1, 1}), tensor('y', images))}))) {
    if (!notes_of(config).empty()) continue;
    const Buffer y(Values(kChannels * 256));
    EXPECT_OK(execute(Handle(), plan_of(config), {{'x', x}, {'w', w}, {'y', y}}));
    EXPECT_EQ(y.read(), x.read());
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

TEST(Backend, RebuildsPlansFromIndexAndKnobsAsXlaDoes) {
  for (const Descriptor& original : configs_of(example_graph(Pass::kForward))) {
    const Descriptor plan = plan_of(original).finalized();
    EXPECT_EQ(plan.count(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR),
              1);
    const Longs identity = identity_of(
        plan.get_all(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 1)
            .at(0));

    const Descriptor graph = example_graph(Pass::kForward).finalized();
    EXPECT_LT(identity[0], graph.get(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT));
    const Descriptor engine = engine_at(graph, identity[0]).finalized();
    const auto knobs = engine.get_all(CUDNN_ATTR_ENGINE_KNOB_INFO,
                                      CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR, CUDNN_KNOB_TYPE_COUNTS);
    ASSERT_EQ(knobs.size(), 1U);
    EXPECT_EQ(knobs[0].get<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_INFO_TYPE, CUDNN_TYPE_KNOB_TYPE),
              identity[1]);
    EXPECT_LE(knobs[0].get(CUDNN_ATTR_KNOB_INFO_MINIMUM_VALUE), identity[2]);
    EXPECT_GE(knobs[0].get(CUDNN_ATTR_KNOB_INFO_MAXIMUM_VALUE), identity[2]);
    EXPECT_TRUE(
        engine.get_all(CUDNN_ATTR_ENGINE_LAYOUT_INFO, CUDNN_BACKEND_LAYOUT_INFO_DESCRIPTOR, 2)
            .empty());

    const Descriptor rebuilt = config_of(engine, identity[2]).finalized();
    EXPECT_EQ(identity_of(rebuilt), identity);
    EXPECT_EQ(notes_of(rebuilt), notes_of(original));
    expect_right_result(Handle(), plan_of(rebuilt), Pass::kForward);
  }
}

TEST(Backend, KnobsDefaultToTheBestAndBadChoicesAreRefused) {
  const Descriptor graph = example_graph(Pass::kForward);
  const Longs best = identity_of(configs_of(graph).at(0));
  const Descriptor engine = engine_at(graph, best[0]);
  EXPECT_EQ(identity_of(config_of(engine, -1).finalized()), best);
  EXPECT_EQ(identity_of(Descriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
                            .refer(CUDNN_ATTR_ENGINECFG_ENGINE, {engine})
                            .finalized()),
            best);
  EXPECT_FAILS(config_of(engine, INT32_MAX).finalize(), NOT_SUPPORTED, "variant 2147483647");
  EXPECT_FAILS(config_of(engine, int64_t{1} << 32).finalize(), BAD_PARAM_OUT_OF_BOUND,
               "4294967296");
  EXPECT_FAILS(config_of(engine, 0, CUDNN_KNOB_TYPE_STAGES).finalize(), NOT_SUPPORTED,
               "KERNEL_CFG");
  EXPECT_FAILS(engine_at(graph, 999).finalize(), BAD_PARAM_OUT_OF_BOUND, "999");
  // The Hopper engine takes no channels-first fp32 of this size, and a CPU lacks it.
  EXPECT_FAILS(engine_at(graph, 2).finalize(), NOT_SUPPORTED, "engine 2");
}

TEST(Backend, AttributesRoundTripAndAreChecked) {
  const Descriptor draft = tensor('x', {2, 3, 1}, CUDNN_DATA_INT32);
  const auto set = [&](auto name, auto type, int64_t count, const void* elements) {
    return cudnnBackendSetAttribute(draft.raw(), name, type, count, elements);
  };
  const auto get = [&](auto name, int64_t room, Longs& values) {
    return cudnnBackendGetAttribute(draft.raw(), name, CUDNN_TYPE_INT64, room, nullptr,
                                    values.data());
  };
  Longs values(9, 77);
  constexpr auto kDims = CUDNN_ATTR_TENSOR_DIMENSIONS;
  EXPECT_FAILS(set(kDims, CUDNN_TYPE_INT32, 3, values.data()), BAD_PARAM_ATTRIBUTE_TYPE,
               "CUDNN_ATTR_TENSOR_DIMENSIONS");
  EXPECT_FAILS(set(kDims, CUDNN_TYPE_INT64, 9, values.data()), BAD_PARAM, "not 9");
  EXPECT_FAILS(set(kDims, CUDNN_TYPE_INT64, 3, nullptr), BAD_PARAM_NULL_POINTER, "DIMENSIONS");
  EXPECT_FAILS(set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 0, nullptr), BAD_PARAM, "not 0");
  EXPECT_FAILS(set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, values.data()), BAD_PARAM,
               "DATA_TYPE is 77");
  EXPECT_FAILS(set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, 1, values.data()), BAD_PARAM,
               "TENSOR has no attribute 9");
  EXPECT_FAILS(get(kDims, 9, values), NOT_INITIALIZED, "not finalized");

  EXPECT_OK(draft.finalize());
  EXPECT_FAILS(set(kDims, CUDNN_TYPE_INT64, 3, values.data()), NOT_INITIALIZED, "is finalized");
  values.resize(4);
  EXPECT_OK(get(kDims, 2, values));
  EXPECT_EQ(values, (Longs{2, 3, 77, 77}));
  EXPECT_OK(get(CUDNN_ATTR_TENSOR_STRIDES, 4, values));
  EXPECT_EQ(values, (Longs{3, 1, 1, 77}));
  EXPECT_EQ(draft.count(kDims, CUDNN_TYPE_INT64), 3);
  EXPECT_EQ(draft.get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE),
            CUDNN_DATA_INT32);
}

TEST(Backend, DescriptorsOfTheWrongTypeOrStateAreRefused) {
  cudnnBackendDescriptor_t made = nullptr;
  EXPECT_FAILS(cudnnBackendCreateDescriptor(static_cast<cudnnBackendDescriptorType_t>(60), &made),
               BAD_PARAM, "60");
  EXPECT_EQ(made, nullptr);
  EXPECT_FAILS(Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR).finalize(), BAD_PARAM,
               "CUDNN_ATTR_TENSOR_UNIQUE_ID is not set");
  EXPECT_FAILS(tensor('x', {2, 0}).finalize(), BAD_PARAM, "2x0");
  EXPECT_FAILS(tensor('X', {2, 2}).set(CUDNN_ATTR_TENSOR_STRIDES, {1}).finalize(), BAD_PARAM,
               "differ in rank");
  EXPECT_FAILS(graph_of({tensor('x', kXDims)}).finalize(), BAD_PARAM_DESCRIPTOR_TYPE, "TENSOR");

  const Descriptor operation(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
  const auto set_x = [&](const Descriptor& value) {
    void* raw = value.raw();
    return cudnnBackendSetAttribute(operation.raw(), CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                    CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &raw);
  };
  EXPECT_FAILS(set_x(tensor('x', kXDims)), BAD_PARAM_NOT_FINALIZED, "FORWARD_X");
  EXPECT_FAILS(set_x(function(CUDNN_POINTWISE_ADD).finalized()), BAD_PARAM_DESCRIPTOR_TYPE,
               "TENSOR, not POINTWISE");

  const Descriptor config = configs_of(example_graph(Pass::kForward)).at(0);
  made = operation.raw();
  EXPECT_FAILS(cudnnBackendGetAttribute(config.raw(), CUDNN_ATTR_ENGINECFG_ENGINE,
                                        CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, nullptr, &made),
               BAD_PARAM_DESCRIPTOR_TYPE, "ENGINE, not OPERATION_CONVOLUTION_FORWARD");
}

TEST(Backend, ExecutionChecksThePackBeforeWriting) {
  const Handle handle;
  const Descriptor plan = plan_of(configs_of(example_graph(Pass::kForward)).at(0));
  const Buffer x(kX), shifted(kX, 4), w(kW), y(Values(4, 99));
  EXPECT_FAILS(execute(handle, plan, {{'x', x}, {'y', y}}), BAD_PARAM, "cudnnBackendExecute",
               "lacks tensor 119");
  EXPECT_FAILS(execute(handle, plan, {{'x', x}, {'w', nullptr}, {'y', y}}), BAD_PARAM_NULL_POINTER,
               "tensor 119");
  EXPECT_FAILS(execute(handle, plan, {{'x', Buffer(kX, 2)}, {'w', w}, {'y', y}}),
               BAD_PARAM_MISALIGNED_POINTER, "tensor 120", "4 bytes");
  EXPECT_FAILS(execute(nullptr, plan, {{'x', x}, {'w', w}, {'y', y}}), BAD_PARAM_NULL_POINTER,
               "handle");
  EXPECT_FAILS(cudnnBackendExecute(handle, plan.raw(), plan.raw()), BAD_PARAM_DESCRIPTOR_TYPE,
               "variantPack");
  EXPECT_FAILS(pack_of({'x', 'y'}, {x}, nullptr).finalize(), BAD_PARAM, "2 UIDs and 1 pointers");
  EXPECT_FAILS(pack_of({0, 0}, {x, y}, nullptr).finalize(), BAD_PARAM_DUPLICATED_ENTRIES, "UID 0");
  EXPECT_EQ(y.read(), Values(4, 99));

  // A modest promise is kept, and tensors that the plan does not use are ignored, however many.
  std::map<char, void*> tensors{{'x', shifted}, {'w', w}, {'y', y}};
  for (char uid = 0; uid < 40; ++uid) tensors[uid] = nullptr;
  EXPECT_OK(execute(handle, plan_of(configs_of(example_graph(Pass::kForward, handle, 4)).at(0)),
                    tensors));
  EXPECT_EQ(y.read(), kY);
}

TEST(Backend, APlanNeedsItsWorkspaceAndItsDevice) {
  const Longs images{8, 8, 64, 64};
  const auto configs = configs_of(graph_of({convolution(
      Pass::kFilter, tensor('x', images), tensor('w', {8, 8, 1, 1}), tensor('y', images))}));
  const auto needy = std::ranges::find_if(configs, [](const Descriptor& config) {
    return config.get(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE) > 0;
  });
  if (needy == configs.end()) GTEST_SKIP() << "only a GPU's engines need workspace";
  const Descriptor plan = plan_of(*needy).finalized();
  const Buffer ones(Values(8 * 8 * 64 * 64, 1)), dw(Values(64, 99));
  const Descriptor pack = pack_of({'x', 'y', 'w'}, {ones, ones, dw}, nullptr).finalized();
  EXPECT_FAILS(cudnnBackendExecute(Handle(), plan.raw(), pack.raw()), BAD_PARAM_NULL_POINTER,
               "workspace is null");
  cudnnHandle_t on_cpu = nullptr;
  EXPECT_OK(glassdnnCreateOnDevice(&on_cpu, GLASSDNN_DEVICE_CPU));
  EXPECT_FAILS(cudnnBackendExecute(on_cpu, plan.raw(), pack.raw()), BAD_PARAM, "cuda", "cpu");
  EXPECT_OK(cudnnDestroy(on_cpu));
  EXPECT_EQ(dw.read(), Values(64, 99));
}

// XLA shares an unlocked handle between its compiler's threads.
TEST(Backend, ThreadsShareAHandleAndAPlan) {
  const Handle shared;
  const Descriptor plan = plan_of(configs_of(example_graph(Pass::kForward)).at(0)).finalized();
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const Handle own;
      for (int round = 0; round < 25; ++round) {
        expect_right_result(own, plan, Pass::kForward);
        expect_right_result(own, plan_of(configs_of(example_graph(Pass::kData, shared)).at(0)),
                            Pass::kData);
      }
    });
  }
}

TEST(Backend, InitializingEmptiesADescriptor) {
  const Descriptor x = tensor('x', kXDims);
  const Descriptor graph =
      graph_of({convolution(Pass::kForward, x, tensor('w', kWDims), tensor('y', kYDims))});
  EXPECT_OK(cudnnBackendInitialize(x.raw()));
  EXPECT_FAILS(x.finalize(), BAD_PARAM, "is not set");
  expect_right_result(Handle(), plan_of(configs_of(graph).at(0)), Pass::kForward);
  EXPECT_FAILS(cudnnBackendInitialize(nullptr), BAD_PARAM_NULL_POINTER, "descriptor");
}

}  // namespace
}  // namespace glassdnn::tests
