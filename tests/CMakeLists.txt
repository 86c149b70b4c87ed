if(GLASSDNN_GTEST_SOURCES)
  set(INSTALL_GTEST OFF CACHE BOOL "")
  add_subdirectory(${GLASSDNN_GTEST_SOURCES} gtest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

# What `make test-sanitized` and `make fuzz` run.
add_custom_target(sanitized_programs)

# One program, and one ctest entry, for each folder of tests.
function(add_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  set(target glassdnn_${name}_tests)
  add_executable(${target} ${sources})
  # The work is in the libraries, and optimizing the assertions would take longer than running them.
  target_compile_options(${target} PRIVATE -O0)
  precompile_common_headers(${target} <gtest/gtest.h>)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE GLASSDNN_LIBRARY_PATH="$<TARGET_FILE:cudnn>"
                                               GLASSDNN_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE ${ARGN} glassdnn_support glassdnn_core GTest::gmock
                                          GTest::gtest_main)
  add_dependencies(${target} cudnn)
  add_dependencies(sanitized_programs ${target})
  if(name STREQUAL numerical)
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_shards.sh
                                  ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${target}>)
  else()
    add_test(NAME ${name} COMMAND ${target} --gtest_brief=1)
  endif()
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp random/*.cpp)
add_library(glassdnn_test_support STATIC ${support_sources})
precompile_common_headers(glassdnn_test_support)
target_compile_options(glassdnn_test_support PRIVATE ${element_optimization})
target_include_directories(glassdnn_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(glassdnn_test_support PRIVATE GLASSDNN_LIBRARY_PATH="$<TARGET_FILE:cudnn>")
target_link_libraries(glassdnn_test_support PUBLIC glassdnn_runner glassdnn_support)

add_test_program(api cudnn)
# The planning tests time these along with the library.
set_source_files_properties(api/attention_client.cpp api/backend_client.cpp PROPERTIES
                            COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
add_test_program(unit)
# It opens the library at run time, so that another can be open beside it.
add_test_program(numerical glassdnn_test_support)

file(GLOB old_sources CONFIGURE_DEPENDS old/*.cpp)
foreach(version cudnn8 cudnn7)
  set(target glassdnn_${version}_tests)
  add_executable(${target} ${old_sources})
  target_compile_options(${target} PRIVATE -O0)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE GLASSDNN_NO_CUDA_HEADERS)
  target_link_libraries(${target} PRIVATE ${version} glassdnn_support GTest::gmock GTest::gtest_main)
  add_dependencies(${target} cudnn)
  add_dependencies(sanitized_programs ${target})
  add_test(NAME ${version} COMMAND ${target} --gtest_brief=1)
endforeach()

if(NOT WIN32)
  target_link_libraries(glassdnn_unit_tests PRIVATE glassdnn_pack_compression)
  # A program that links it gets no other driver or compiler, even beside a real GPU.
  file(GLOB simulated_sources CONFIGURE_DEPENDS simulated_cuda/*.cpp)
  add_library(glassdnn_simulated_cuda SHARED ${simulated_sources})
  set_target_properties(glassdnn_simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/simulated_cuda)
  target_include_directories(glassdnn_simulated_cuda PRIVATE ${PROJECT_SOURCE_DIR}
                                                             ${PROJECT_SOURCE_DIR}/src)
  add_test_program(driver glassdnn_test_support glassdnn_simulated_cuda cudnn)
  target_sources(glassdnn_driver_tests PRIVATE api/backend_client.cpp api/fixture.cpp)
  target_compile_definitions(glassdnn_driver_tests PRIVATE
                             GLASSDNN_SIMULATED_CUDA="$<TARGET_FILE:glassdnn_simulated_cuda>")
  add_subdirectory(fuzz)
  add_subdirectory(mock_gpu)
endif()
