add_library(glassdnn_kernel_set STATIC compilations.cpp described_gpu.cpp kernel_set.cpp spread.cpp)
precompile_common_headers(glassdnn_kernel_set)
target_link_libraries(glassdnn_kernel_set PUBLIC glassdnn_runner)
if(NOT TARGET glassdnn_zstd)
  return()
endif()

add_library(glassdnn_pack_compression STATIC pack_compression.cpp)
target_link_libraries(glassdnn_pack_compression PUBLIC glassdnn_runner glassdnn_zstd)

add_executable(glassdnn-kernels
  census_command.cpp
  check_command.cpp
  compile_command.cpp
  fit_command.cpp
  main.cpp
  pack_command.cpp)
precompile_common_headers(glassdnn-kernels)
target_link_libraries(glassdnn-kernels PRIVATE glassdnn_kernel_set glassdnn_pack_compression)

if(GLASSDNN_TESTS)
  add_test(NAME kernels COMMAND glassdnn-kernels check --arch 90)
  set_tests_properties(kernels PROPERTIES SKIP_RETURN_CODE 77)
  # The constants in the cost model must keep choosing well among the measured variants.
  add_test(NAME cost_model COMMAND glassdnn-kernels fit --rounds 0 --most-loss 3
                                   ${CMAKE_CURRENT_SOURCE_DIR}/h100_times.txt)
endif()
