cmake_minimum_required(VERSION 3.22)
project(glassdnn VERSION 0.1.0 LANGUAGES CXX)

option(GLASSDNN_TESTS "Build the tests" ON)
option(GLASSDNN_EXAMPLES "Build the examples" ON)
option(GLASSDNN_WERROR "Treat compiler warnings as errors" OFF)
option(GLASSDNN_CCACHE "Compile through ccache" OFF)
set(GLASSDNN_SANITIZE "" CACHE STRING "Build with Clang's sanitizers: address or thread")
set(GLASSDNN_PACK "" CACHE FILEPATH "A pack of compiled kernels to build into the library")

# Without a type this is a development build, which optimizes less in order to compile sooner. The
# CPU device is the exception, because the tests spend their time there.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
  string(REGEX MATCH -O3 cpu_optimization "${CMAKE_CXX_FLAGS_RELEASE}")
  string(REPLACE -O3 -O1 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition
                    $<$<BOOL:${GLASSDNN_WERROR}>:-Werror>)
# When it optimizes, GCC reports these inside the standard library for correct code.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-array-bounds)
endif()

include(cmake/ccache.cmake)
include(cmake/name_as_cudnn.cmake)
include(cmake/sanitize.cmake)

find_package(Threads REQUIRED)
# The suffixes find the copies that pip installs for its builds: see pyproject.toml.
find_package(Eigen3 REQUIRED NO_MODULE PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_path(FMT_INCLUDE_DIR fmt/format.h PATH_SUFFIXES cmeel.prefix/include REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include REQUIRED)

# Parsing these is most of the work of compiling a file.
function(precompile_common_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <functional> <map> <memory> <mutex>
    <numeric> <optional> <span> <string> <variant> <vector>
    ${PROJECT_SOURCE_DIR}/src/plan/plan.h ${ARGN})
endfunction()

file(GLOB cpu_sources CONFIGURE_DEPENDS src/cpu/*.cpp)
add_library(glassdnn_cpu OBJECT ${cpu_sources})
precompile_common_headers(glassdnn_cpu)
target_compile_options(glassdnn_cpu PRIVATE $<$<CONFIG:Release>:${cpu_optimization}>)
target_include_directories(glassdnn_cpu PRIVATE src include)
target_include_directories(glassdnn_cpu SYSTEM PRIVATE ${FMT_INCLUDE_DIR})
target_compile_definitions(glassdnn_cpu PRIVATE GLASSDNN_NO_CUDA_HEADERS)
target_link_libraries(glassdnn_cpu PRIVATE Eigen3::Eigen)

# Everything below the C API. Tools and unit tests link it too.
include(cmake/embed.cmake)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/(api|cpu)/[^/]*(/[^/]*)?$")
add_library(glassdnn_core STATIC ${core_sources} $<TARGET_OBJECTS:glassdnn_cpu>)
precompile_common_headers(glassdnn_core)
# The first configures {fmt}. The others use Eigen, whose intrinsics {fmt}'s pragmas break at -O0.
set_source_files_properties(src/base/format.cpp src/base/data_type.cpp src/cpu/matrix_product.cpp
                            PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
embed_device_sources(glassdnn_core)
embed_pack(glassdnn_core "")
target_include_directories(glassdnn_core PUBLIC src include)
target_include_directories(glassdnn_core SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
target_compile_definitions(glassdnn_core PUBLIC GLASSDNN_NO_CUDA_HEADERS)
target_link_libraries(glassdnn_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS} PRIVATE Eigen3::Eigen)

file(GLOB_RECURSE api_sources CONFIGURE_DEPENDS src/api/*.cpp)
add_library(cudnn SHARED ${api_sources})
precompile_common_headers(cudnn)
embed_pack(cudnn "${GLASSDNN_PACK}")  # It takes the place of the empty one in the static library.
target_include_directories(cudnn PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(cudnn SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
target_compile_definitions(cudnn PRIVATE GLASSDNN_VERSION="${PROJECT_VERSION}"
                                 PUBLIC $<BUILD_INTERFACE:GLASSDNN_NO_CUDA_HEADERS>)
target_link_libraries(cudnn PRIVATE glassdnn_core)
name_as_cudnn(cudnn 9)
target_compile_options(glassdnn_core PRIVATE ${fuzzer_coverage})
target_compile_options(cudnn PRIVATE ${fuzzer_coverage})
add_subdirectory(tools/forwarder)
include(cmake/install.cmake)

add_library(glassdnn_support STATIC tools/support/device_memory.cpp)
target_include_directories(glassdnn_support PUBLIC tools)
target_link_libraries(glassdnn_support PRIVATE glassdnn_core)

if(GLASSDNN_TESTS)
  enable_testing()
endif()
add_subdirectory(tools/runner)
if(NOT WIN32)
  add_subdirectory(tools/kernels)
  add_subdirectory(tools/warm)
  add_subdirectory(bench)
endif()
if(NOT WIN32 AND NOT GLASSDNN_SANITIZE)
  add_subdirectory(tools/redirect)
endif()
if(GLASSDNN_TESTS)
  add_subdirectory(tests)
endif()
if(GLASSDNN_EXAMPLES)
  add_subdirectory(examples/digits)
endif()
