// Plans that are stored, made ahead of time, given new shapes, or put into CUDA graphs.

#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <functional>

#include "base/platform.h"
#include "cuda/runtime/digest.h"
#include "tests/api/attention_client.h"

namespace glassdnn::tests {
namespace {

using namespace example;

constexpr auto kPlanJson = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
constexpr auto kDeviceJson = CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION;
constexpr auto kCacheJson = CUDNN_ATTR_KERNEL_CACHE_JSON_REPRESENTATION;

struct CpuHandle {
  CpuHandle() { EXPECT_OK(glassdnnCreateOnDevice(&handle, GLASSDNN_DEVICE_CPU)); }
  ~CpuHandle() { cudnnDestroy(handle); }
  CpuHandle(const CpuHandle&) = delete;
  CpuHandle& operator=(const CpuHandle&) = delete;

  cudnnHandle_t handle = nullptr;
};

bool is_on_gpu() {
  glassdnnDevice_t device = GLASSDNN_DEVICE_CPU;
  EXPECT_OK(glassdnnGetDevice(Handle(), &device));
  return device == GLASSDNN_DEVICE_CUDA;
}

// y = relu(the worked example), through a virtual tensor.
Descriptor example_graph() {
  const Descriptor sums = tensor('S', kYDims);
  return graph_of({convolution(Pass::kForward, tensor('x', kXDims), tensor('w', kWDims), sums),
                   pointwise(function(CUDNN_POINTWISE_RELU_FWD), {sums, tensor('y', kYDims)})});
}

Descriptor best_plan(const Descriptor& graph) {
  return plan_of(configs_of(graph).at(0)).finalized();
}

void expect_example_result(const Descriptor& plan) {
  const Buffer x(kX), w(kW), y(Values(4, NAN));
  EXPECT_OK(execute(Handle(), plan, {{'x', x}, {'w', w}, {'y', y}}));
  EXPECT_EQ(y.read(), (Values{6, 8, 0, 0}));
}

std::string json_of(const Descriptor& descriptor, cudnnBackendAttributeName_t name) {
  std::string json(descriptor.count(name, CUDNN_TYPE_CHAR), '?');
  EXPECT_OK(cudnnBackendGetAttribute(descriptor.raw(), name, CUDNN_TYPE_CHAR, std::ssize(json),
                                     nullptr, json.data()));
  return json;
}

Descriptor from_json(cudnnBackendDescriptorType_t type, cudnnBackendAttributeName_t name,
                     const std::string& json) {
  return Descriptor(type).set_array(name, CUDNN_TYPE_CHAR, json.size(), json.data());
}

Descriptor plan_from(const std::string& json, cudnnHandle_t handle = nullptr) {
  return from_json(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, kPlanJson, json)
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
}

std::string stored_sample(const std::string& name) {
  std::string line;
  std::getline(std::ifstream(GLASSDNN_TESTS_DIR "/api/stored/" + name), line);
  return line;
}

std::string replaced(std::string text, const std::string& old_part, const std::string& new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

TEST(StoredPlan, LoadsWithoutItsGraphAndIsTheSamePlan) {
  for (const Descriptor& config : configs_of(example_graph())) {
    const std::string json = json_of(plan_of(config).finalized(), kPlanJson);
    const Descriptor loaded = plan_from(json + '\0', Handle()).finalized();
    EXPECT_EQ(json_of(loaded, kPlanJson), json);
    EXPECT_EQ(loaded.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE),
              config.get(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE));
    expect_example_result(loaded);
    const auto configs = loaded.get_all(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                                        CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 1);
    EXPECT_EQ(json_of(plan_of(configs.at(0)).finalized(), kPlanJson), json);
  }
}

TEST(StoredPlan, OfFormatVersion1StillLoads) {
  const CpuHandle cpu;
  const GraphList list = attention_graph(
      {.is_backward = true, .bias = true, .padding = true, .right = 0, .dropout = true});
  const Descriptor loaded = plan_from(stored_sample("plan-1.json"), cpu.handle).finalized();
  EXPECT_EQ(list.run(cpu.handle, loaded),
            list.run(cpu.handle, best_plan(list.describe(cpu.handle))));
}

// Their graphs now have totals and prologues, which would change the workspace or the main step.
TEST(StoredPlan, OfVersion1ForAnH100KeepsItsEngineAndItsWorkspace) {
  const Descriptor properties =
      from_json(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, kDeviceJson, stored_sample("device-1.json"))
          .finalized();
  std::ifstream file(GLASSDNN_TESTS_DIR "/api/stored/h100-plans-1.jsonl");
  int count = 0;
  for (std::string json; std::getline(file, json); ++count) {
    const Descriptor plan = from_json(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, kPlanJson, json)
                                .refer(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, {properties})
                                .finalized();
    EXPECT_STREQ(json_of(plan, kPlanJson).c_str(), json.c_str());
    const auto configs = plan.get_all(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                                      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 1);
    EXPECT_OK(plan_of(configs.at(0)).finalize());
  }
  EXPECT_EQ(count, 4);
}

TEST(StoredPlan, WhoseVariantIsGoneTakesItsEnginesBest) {
  const CpuHandle cpu;
  const std::string sample = stored_sample("plan-1.json");
  const std::string rest =
      replaced(sample.substr(sample.find(',') + 1), "\"variant\":0", "\"variant\":77");
  const std::string json = R"({"checksum":")" + cuda::digest('{' + rest) + "\"," + rest;
  const Descriptor loaded = plan_from(json, cpu.handle).finalized();
  EXPECT_EQ(json_of(loaded, kPlanJson),
            json_of(plan_from(sample, cpu.handle).finalized(), kPlanJson));
}

TEST(StoredPlan, IsRefusedIfDamagedOrForeign) {
  const std::string json = json_of(best_plan(example_graph()), kPlanJson);
  EXPECT_FAILS(plan_from(json.substr(0, json.size() / 2)).finalize(), BAD_PARAM, "damaged");
  EXPECT_FAILS(plan_from(replaced(json, "\"engine\":", "\"engine\":1")).finalize(), BAD_PARAM,
               "damaged");
  EXPECT_FAILS(plan_from(replaced(json, ",120,", ",121,")).finalize(), BAD_PARAM, "checksum");
  EXPECT_FAILS(plan_from(replaced(json, ",120,", ",1e30,")).finalize(), BAD_PARAM, "1e+30");
  EXPECT_FAILS(plan_from(std::string(100'000, '[')).finalize(), BAD_PARAM, "nested");
  EXPECT_FAILS(plan_from("").finalize(), BAD_PARAM, "JSON_REPRESENTATION");
  EXPECT_FAILS(plan_from(replaced(json, "\"version\":1", "\"version\":2")).finalize(),
               NOT_SUPPORTED, "version 2", "reads 1");
  EXPECT_FAILS(plan_from(R"({"cudnnVersion": 91900})").finalize(), NOT_SUPPORTED,
               "not a glassdnn plan");
  for (size_t index = 0; index < json.size(); ++index) {
    std::string flipped = json;
    flipped[index] ^= 1;
    EXPECT_NE(plan_from(flipped).finalize(), CUDNN_STATUS_SUCCESS) << flipped;
  }
}

Descriptor plan_for(const Descriptor& properties) {
  return plan_of(Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                     .refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {example_graph()})
                     .refer(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, {properties})
                     .set(CUDNN_ATTR_ENGINEHEUR_SM_COUNT_TARGET, CUDNN_TYPE_INT32, 8)
                     .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
                     .finalized()
                     .get_all(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 1)
                     .at(0))
      .finalized();
}

TEST(DeviceProperties, RoundTripAndGivePlansWithoutAHandle) {
  const auto numbered = [](int32_t id) {
    return Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
        .set(CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, id);
  };
  const std::string json = json_of(numbered(0).finalized(), kDeviceJson);
  const Descriptor loaded = from_json(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, kDeviceJson, json);
  EXPECT_EQ(json_of(loaded.finalized(), kDeviceJson), json);
  expect_example_result(plan_for(loaded));
  EXPECT_FAILS(numbered(99).finalize(), BAD_PARAM, "99");
  EXPECT_FAILS(from_json(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, kDeviceJson, "{").finalize(),
               BAD_PARAM, "stored device is damaged");
}

TEST(DeviceProperties, GivePlansForAGpuThatIsElsewhere) {
  const Descriptor plan = plan_for(
      from_json(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, kDeviceJson, stored_sample("device-1.json")));
  const CpuHandle cpu;
  EXPECT_FAILS(execute(cpu.handle, plan, {}), BAD_PARAM, "one cuda device");
  EXPECT_FAILS(plan_from(json_of(plan, kPlanJson), cpu.handle).finalize(),
               NOT_SUPPORTED_ARCH_MISMATCH, "sm_90", "the CPU device");
}

// A B200. The checksum covers the rest of the text.
Descriptor blackwell() {
  const std::string rest = R"("format":"glassdnn device","kind":"cuda","l2_bytes":132120576,)"
                           R"("multiprocessors":148,"shared_bytes_per_block":232448,)"
                           R"("shared_bytes_per_multiprocessor":233472,"version":1})";
  const std::string start = R"({"architecture":100,)";
  const std::string checksum = R"("checksum":")" + cuda::digest(start + rest) + R"(",)";
  return from_json(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, kDeviceJson, start + checksum + rest)
      .finalized();
}

TEST(DeviceProperties, OfBlackwellTakeTheEnginesThatTheFrontEndDemandsForAttentionGradients) {
  const auto engine_for = [](bool is_backward, int64_t number) {
    const Descriptor graph = attention_graph({.is_backward = is_backward,
                                              .queries = 512,
                                              .keys = 512,
                                              .size = 64,
                                              .type = CUDNN_DATA_HALF})
                                 .describe()
                                 .finalized();
    return Descriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
        .refer(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph})
        .refer(CUDNN_ATTR_ENGINE_DEVICEPROP, {blackwell()})
        .set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {number});
  };
  const auto knob = [](cudnnBackendKnobType_t type, int64_t value) {
    return Descriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
        .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, type)
        .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, {value})
        .finalized();
  };
  for (const int64_t number : {5, 17}) {
    const Descriptor config =
        Descriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
            .refer(CUDNN_ATTR_ENGINECFG_ENGINE, {engine_for(true, number).finalized()})
            .refer(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                   {knob(CUDNN_KNOB_TYPE_KERNEL_CFG, 31), knob(CUDNN_KNOB_TYPE_STAGES, 2)})
            .finalized();
    constexpr int kMmaAttention = 2;
    const auto engines =
        config.get_all(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
    EXPECT_EQ(engines.at(0).get(CUDNN_ATTR_ENGINE_GLOBAL_INDEX), kMmaAttention);
    EXPECT_OK(plan_of(config).finalize());
    EXPECT_FAILS(engine_for(false, number).finalize(), NOT_SUPPORTED, "has no engine");
  }
}

TEST(Knobs, TakeEveryValueOfTheirRange) {
  const Descriptor h100 =
      from_json(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, kDeviceJson, stored_sample("device-1.json"));
  const Descriptor engine = Descriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
                                .refer(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {example_graph()})
                                .refer(CUDNN_ATTR_ENGINE_DEVICEPROP, {h100})
                                .set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {0})
                                .finalized();
  const Descriptor range =
      engine.get_all(CUDNN_ATTR_ENGINE_KNOB_INFO, CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR, 1).at(0);
  int replaced = 0;
  for (int64_t value = range.get(CUDNN_ATTR_KNOB_INFO_MINIMUM_VALUE);
       value <= range.get(CUDNN_ATTR_KNOB_INFO_MAXIMUM_VALUE); ++value) {
    const Descriptor knob =
        Descriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
            .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, CUDNN_KNOB_TYPE_KERNEL_CFG)
            .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, {value});
    const int64_t taken =
        Descriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
            .refer(CUDNN_ATTR_ENGINECFG_ENGINE, {engine})
            .refer(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, {knob})
            .finalized()
            .get_all(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, 1)
            .at(0)
            .get(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
    EXPECT_GE(taken, value);
    replaced += taken > value ? 1 : 0;
  }
  EXPECT_GT(replaced, 0);
}

TEST(SharedMemory, IsReportedAndKeptWithinALimitThatCanBeMet) {
  const Descriptor h100 =
      from_json(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, kDeviceJson, stored_sample("device-1.json"))
          .finalized();
  const Descriptor graph =
      attention_graph({.queries = 512, .keys = 512, .size = 64, .type = CUDNN_DATA_HALF})
          .describe()
          .finalized();
  const auto used_within = [&](int32_t limit) {
    std::vector<int32_t> bytes;
    for (const Descriptor& config :
         Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
             .refer(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
             .refer(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, {h100})
             .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
             .set(CUDNN_ATTR_ENGINEHEUR_SHARED_MEMORY_LIMIT, CUDNN_TYPE_INT32, limit)
             .finalized()
             .get_all(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, 64)) {
      bytes.push_back(
          config.get<int32_t>(CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, CUDNN_TYPE_INT32));
    }
    return bytes;
  };
  std::vector<int32_t> all = used_within(0);
  const int32_t best = all.at(0);
  EXPECT_GT(best, 48 << 10);
  EXPECT_LE(std::ranges::max(all), 227 << 10);
  std::erase_if(all, [&](int32_t bytes) { return bytes >= best; });
  EXPECT_EQ(used_within(best - 1), all);
}

TEST(KernelCache, RoundTripsAndKnowsWhatIsCompiled) {
  const Descriptor graph = example_graph();
  const Descriptor cache = Descriptor(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR)
                               .refer(CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH, {graph})
                               .finalized();
  const Descriptor loaded =
      from_json(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR, kCacheJson, json_of(cache, kCacheJson));
  const Descriptor config = configs_of(graph).at(0);
  expect_example_result(plan_of(config).refer(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE, {loaded}));
  void* question = config.raw();
  int64_t is_cached = -1;
  EXPECT_OK(cudnnBackendGetAttribute(loaded.raw(),
                                     CUDNN_ATTR_KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED,
                                     CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &is_cached, &question));
  EXPECT_EQ(is_cached, 1);
  EXPECT_EQ(cache.get(CUDNN_ATTR_KERNEL_CACHE_REVISION), 0);
  expect_example_result(plan_of(config).refer(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE, {loaded}));
  EXPECT_EQ(loaded.get(CUDNN_ATTR_KERNEL_CACHE_REVISION), 1);
  const Descriptor again =
      from_json(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR, kCacheJson, json_of(loaded, kCacheJson));
  EXPECT_EQ(again.finalized().get(CUDNN_ATTR_KERNEL_CACHE_ENTRY_COUNT), 1);
  EXPECT_FAILS(from_json(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR, kCacheJson, "[]").finalize(),
               NOT_SUPPORTED, "not a glassdnn kernel cache");
}

TEST(NewShapes, ReachTheVirtualTensorsAndAreChecked) {
  const Descriptor plan = best_plan(example_graph());
  const Buffer x(Values{1, 2, 3, 4, 5, 6, 7, 8}), w(kW), y(Values(6, 99));
  const auto run = [&](const Longs& uids, const std::vector<Longs>& dims) {
    const std::vector<Longs> strides{{8, 8, 4, 1}, {6, 3, 3, 1}};
    const Buffer workspace = Buffer::of_bytes(plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
    const Descriptor pack =
        pack_of({'x', 'w', 'y'}, {x, w, y}, workspace)
            .set(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS, uids)
            .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES, CUDNN_TYPE_VOID_PTR, 1, &dims)
            .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_STRIDES, CUDNN_TYPE_VOID_PTR, 1, &strides);
    const cudnnStatus_t status = pack.finalize();
    return status != 0 ? status : cudnnBackendExecute(Handle(), plan.raw(), pack.raw());
  };
  EXPECT_FAILS(run({'x'}, {{1, 1, 2, 4}}), BAD_PARAM, "1 shapes and 2 lists");
  EXPECT_FAILS(run({'x', 'z'}, {{1, 1, 2, 4}, {1, 2, 1, 3}}), BAD_PARAM, "tensor 122");
  EXPECT_NE(run({'x', 'y'}, {{1, 1, 2, 4}, {1, 2, 1, 2}}), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(y.read(), Values(6, 99));
  EXPECT_OK(run({'x', 'y'}, {{1, 1, 2, 4}, {1, 2, 1, 3}}));
  EXPECT_EQ(y.read(), (Values{7, 9, 11, 0, 0, 0}));
  expect_example_result(plan);
}

// The product's result passes through the workspace, which grows with the new shapes.
TEST(NewShapes, HaveTheirOwnWorkspaceWhichARunThenUses) {
  const CpuHandle cpu;
  const Descriptor sums = tensor('S', kYDims), y = tensor('y', {1, 2, 1, 2});
  const Descriptor softmax = Descriptor(CUDNN_BACKEND_OPERATION_SOFTMAX_DESCRIPTOR)
                                 .refer(CUDNN_ATTR_OPERATION_SOFTMAX_XDESC, {sums})
                                 .refer(CUDNN_ATTR_OPERATION_SOFTMAX_YDESC, {y});
  const Descriptor plan = best_plan(graph_of(
      {convolution(Pass::kForward, tensor('x', kXDims), tensor('w', kWDims), sums), softmax},
      cpu.handle));
  const std::vector<Longs> dims{{1, 1, 2, 1001}, {1, 2, 1, 1000}},
      strides{{2002, 2002, 1001, 1}, {2000, 1000, 1000, 1}};
  const auto with_new_shapes = [&](const Descriptor& pack) {
    return pack.set(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS, Longs{'x', 'y'})
        .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES, CUDNN_TYPE_VOID_PTR, 1, &dims)
        .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_STRIDES, CUDNN_TYPE_VOID_PTR, 1, &strides)
        .finalized();
  };
  const auto query = [&](const Descriptor& pack) {
    size_t bytes = 0;
    EXPECT_OK(cudnnGetExecutionPlanWorkspaceSize(cpu.handle, plan.raw(), pack.raw(), &bytes));
    return static_cast<int64_t>(bytes);
  };
  Values x(2002, 1), w(kW), result(2000), workspace(4000, NAN);
  const Descriptor pack = with_new_shapes(
      pack_of({'x', 'w', 'y'}, {x.data(), w.data(), result.data()}, workspace.data()));
  const auto run_and_count_used = [&] {
    EXPECT_OK(cudnnBackendExecute(cpu.handle, plan.raw(), pack.raw()));
    EXPECT_THAT(result, testing::Each(testing::FloatEq(0.001F)));
    return std::ranges::count_if(workspace, [](float value) { return !std::isnan(value); });
  };
  EXPECT_EQ(query(Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR).finalized()),
            plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
  EXPECT_EQ(run_and_count_used(), 0);
  const int64_t bytes = query(with_new_shapes(Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)));
  EXPECT_THAT(bytes, testing::AllOf(testing::Ge(8000), testing::Le(9000)));
  EXPECT_EQ(run_and_count_used(), 2000);
  EXPECT_FAILS(cudnnGetExecutionPlanWorkspaceSize(cpu.handle, plan.raw(), pack.raw(), nullptr),
               BAD_PARAM_NULL_POINTER, "workspaceSizeInBytes");
}

std::vector<int> behavior_notes(const Descriptor& graph) {
  const Descriptor config = configs_of(graph).at(0);
  const Descriptor engine =
      config.get_all(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  std::vector<int> notes(engine.count(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE));
  EXPECT_OK(cudnnBackendGetAttribute(engine.raw(), CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                     CUDNN_TYPE_BEHAVIOR_NOTE, std::ssize(notes), nullptr,
                                     notes.data()));
  return notes;
}

TEST(BehaviorNotes, TellOfCompilingAndOfCudaGraphsOnAGpu) {
  constexpr int kCompiles = CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
  constexpr int kNative = CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API;
  const auto on_gpu = [](const std::vector<int>& notes) {
    return is_on_gpu() ? notes : std::vector<int>();
  };
  EXPECT_EQ(behavior_notes(graph_of({convolution(Pass::kForward, tensor('x', kXDims),
                                                 tensor('w', kWDims), tensor('y', kYDims))})),
            on_gpu({kNative}));
  EXPECT_EQ(behavior_notes(attention_graph({}).describe()), on_gpu({kCompiles, kNative}));
}

// Calls a function of the CUDA driver, which must succeed.
template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  std::string failure;
  void* driver = platform::open_library(platform::cuda_driver_name(), failure);
  void* function = platform::find_symbol(driver, name);
  ASSERT_NE(function, nullptr) << name;
  EXPECT_EQ(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...), 0) << name;
}

void launch(cudaGraph_t graph) {
  void* executable = nullptr;
  call_driver("cuGraphInstantiateWithFlags", &executable, graph, uint64_t{0});
  call_driver("cuGraphLaunch", executable, nullptr);
  call_driver("cuCtxSynchronize");
  call_driver("cuGraphExecDestroy", executable);
}

TEST(CudaGraph, IsPopulatedAndUpdated) {
  // Two convolutions, so that the graph has several nodes. The second doubles its input.
  const Descriptor sums = tensor('S', kYDims);
  const Descriptor plan = best_plan(graph_of(
      {convolution(Pass::kForward, tensor('x', kXDims), tensor('w', kWDims), sums),
       convolution(Pass::kForward, sums, tensor('d', {2, 2, 1, 1}), tensor('y', kYDims))}));
  const Buffer x(kX), w(kW), doubling(Values{2, 0, 0, 2}), first(Values(4, 99)),
      second(Values(4, 99));
  const Buffer workspace = Buffer::of_bytes(plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
  const auto pack = [&](void* y) {
    return pack_of({'x', 'w', 'd', 'y'}, {x, w, doubling, y}, workspace).finalized();
  };
  const Handle handle;
  cudaGraph_t graph = nullptr;
  const auto populate = [&](void* y) {
    return cudnnBackendPopulateCudaGraph(handle, plan.raw(), pack(y).raw(), graph);
  };
  const auto update = [&](const Descriptor& with) {
    return cudnnBackendUpdateCudaGraph(handle, with.raw(), pack(second).raw(), graph);
  };
  if (!is_on_gpu()) {
    EXPECT_FAILS(populate(first), NOT_SUPPORTED_CUDA_GRAPH_NATIVE_API, "CPU device");
    GTEST_SKIP() << "the rest needs a GPU";
  }
  EXPECT_FAILS(populate(first), BAD_PARAM_NULL_POINTER, "graph");
  call_driver("cuGraphCreate", &graph, 0U);
  EXPECT_FAILS(update(plan), BAD_PARAM_CUDA_GRAPH_MISMATCH, "0 nodes");
  EXPECT_FAILS(populate(nullptr), BAD_PARAM_NULL_POINTER, "tensor 121");
  EXPECT_OK(populate(first));
  EXPECT_FAILS(populate(first), BAD_PARAM, "must be empty");
  EXPECT_FAILS(update(best_plan(example_graph())), BAD_PARAM_CUDA_GRAPH_MISMATCH, "CUDA graph");
  EXPECT_EQ(first.read(), Values(4, 99));
  launch(graph);
  EXPECT_EQ(first.read(), (Values{12, 16, -12, -14}));
  EXPECT_OK(update(plan));
  launch(graph);
  EXPECT_EQ(second.read(), first.read());
  call_driver("cuGraphDestroy", graph);
}

GraphList training_attention(bool is_backward, int64_t length) {
  return attention_graph({.is_backward = is_backward,
                          .queries = length,
                          .keys = length,
                          .size = 64,
                          .type = CUDNN_DATA_BFLOAT16,
                          .right = 0,
                          .dropout = true});
}

// The time runs from the first tensor's descriptor to the finalized plan.
TEST(Planning, ANewSequenceLengthTakesUnderAMillisecondAndCompilesNothing) {
  const Descriptor cache = Descriptor(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR).finalized();
  for (const bool is_backward : {false, true}) {
    best_plan(training_attention(is_backward, 3000).describe());
    std::vector<double> microseconds;
    for (int64_t length = 3001; length < 3200; ++length) {
      const GraphList list = training_attention(is_backward, length);
      void* question = nullptr;
      int64_t is_cached = 0;
      const auto started = std::chrono::steady_clock::now();
      const Descriptor config = configs_of(list.describe()).at(0);
      EXPECT_OK(cudnnBackendGetAttribute(
          cache.raw(), CUDNN_ATTR_KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED,
          CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &is_cached, &(question = config.raw())));
      plan_of(config).finalized();
      const std::chrono::duration<double, std::micro> taken =
          std::chrono::steady_clock::now() - started;
      microseconds.push_back(taken.count());
      ASSERT_EQ(is_cached, 1) << "length " << length;
    }
    std::ranges::sort(microseconds);
    RecordProperty(is_backward ? "backward_median_us" : "forward_median_us",
                   static_cast<int>(microseconds[microseconds.size() / 2]));
    // The lower quartile, because other processes can only add to a time.
    EXPECT_LT(microseconds[microseconds.size() / 4], 1000);
  }
}

int64_t heap_bytes() {
#ifdef __GLIBC__
  const struct mallinfo2 usage = mallinfo2();
  return static_cast<int64_t>(usage.uordblks + usage.hblkhd);
#else
  return 0;
#endif
}

void expect_small_and_all_freed(int64_t count, const std::function<Descriptor(int64_t)>& graph) {
  // Kernels stay loaded, and are not the plans' to free.
  for (int64_t size = 1; size <= count; ++size) best_plan(graph(size));
  std::vector<Descriptor> plans;
  plans.reserve(count);
  const int64_t before = heap_bytes();
  for (int64_t size = 1; size <= count; ++size) plans.push_back(best_plan(graph(size)));
  const int64_t each = (heap_bytes() - before) / count;
  if (each == 0) GTEST_SKIP() << "another allocator than glibc's is in use";
  testing::Test::RecordProperty("bytes_per_plan", static_cast<int>(each));
  EXPECT_LT(each, 10'000);
  plans.clear();
  // Less than the smallest allocation per plan; the allocator itself holds on to a few blocks.
  EXPECT_LT(heap_bytes() - before, count * 16);
}

TEST(Planning, TenThousandConvolutionPlansAreSmallAndAllFreed) {
  expect_small_and_all_freed(10'000, [](int64_t width) {
    return graph_of({convolution(Pass::kForward, tensor('x', {1, 1, 2, width + 1}),
                                 tensor('w', kWDims), tensor('y', {1, 2, 1, width}))});
  });
}

TEST(Planning, TenThousandAttentionPlansAreSmallAndAllFreed) {
  expect_small_and_all_freed(
      10'000, [](int64_t length) { return training_attention(true, 1000 + length).describe(); });
}

}  // namespace
}  // namespace glassdnn::tests
