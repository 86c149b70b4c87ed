"""cudnn-frontend's C++ headers, built against ours, for what its Python module cannot ask."""

import sysconfig
from pathlib import Path

from call_log import served
from harness import LIBRARY, ROOT, check

PROGRAM = r"""
#include <cudnn_frontend.h>
#include <iostream>
namespace fe = cudnn_frontend;

void require(fe::error_t status) {
  if (status.is_bad()) throw std::runtime_error(status.get_message());
}

int main() {
  cudnnHandle_t handle;
  cudnnCreate(&handle);
  int64_t engine = 0;
  std::unordered_map<fe::KnobType_t, int64_t> knobs;
  for (bool names_engine : {false, true}) {
    fe::graph::Graph graph;
    graph.set_io_data_type(fe::DataType_t::FLOAT).set_compute_data_type(fe::DataType_t::FLOAT);
    auto a = graph.tensor(fe::graph::Tensor_attributes().set_dim({1, 2, 2}).set_stride({4, 2, 1}));
    auto b = graph.tensor_like(a);
    auto c = graph.matmul(a, b, {});
    c->set_output(true);
    graph.deselect_shared_mem_greater_than(48 << 10);
    require(graph.validate());
    require(graph.build_operation_graph(handle));
    require(names_engine ? graph.create_execution_plan(engine, knobs)
                         : graph.create_execution_plans({fe::HeurMode_t::A}));
    require(graph.check_support());
    require(graph.build_plans());
    require(graph.get_engine_and_knobs_at_index(0, engine, knobs));

    alignas(16) float values[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    std::unordered_map<decltype(a), void*> memory{{a, values[0]}, {b, values[1]}, {c, values[2]}};
    std::vector<char> workspace(graph.get_workspace_size());
    require(graph.execute(handle, memory, workspace.data()));
    for (float value : values[2]) std::cout << value << ' ';
  }
}
"""


def test_a_limit_on_shared_memory_for_the_heuristics_and_for_a_named_engine(tmp_path):
    site = Path(sysconfig.get_path("purelib"))
    cuda, program = site / "nvidia/cu13", tmp_path / "program"
    includes = (f"-I{folder}/include" for folder in (ROOT, site, cuda))
    libraries = LIBRARY, cuda / "lib/libcudart.so.13", cuda / "lib/libnvrtc.so.13"
    flags = "-std=c++17", "-DCUDNN_FRONTEND_SKIP_JSON_LIB", f"-Wl,-rpath,{cuda}/lib"
    check(
        "c++", *flags, *includes, "-xc++", "-", "-xnone", *libraries, "-o", program, input=PROGRAM
    )
    with served("matmul"):
        assert check(program).split() == ["19", "22", "43", "50"] * 2
