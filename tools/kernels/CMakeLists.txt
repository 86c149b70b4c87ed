add_executable(glassdnn-kernels
  check_command.cpp
  compilations.cpp
  compile_command.cpp
  described_gpu.cpp
  fit_command.cpp
  main.cpp
  pack_command.cpp
  spread.cpp)
precompile_common_headers(glassdnn-kernels)
target_link_libraries(glassdnn-kernels PRIVATE glassdnn_runner)

if(GLASSDNN_TESTS)
  add_test(NAME kernels COMMAND glassdnn-kernels check --arch 90)
  set_tests_properties(kernels PROPERTIES SKIP_RETURN_CODE 77)
  # The constants in the cost model must keep choosing well among the measured variants.
  add_test(NAME cost_model COMMAND glassdnn-kernels fit --rounds 0 --most-loss 3
                                   ${CMAKE_CURRENT_SOURCE_DIR}/h100_times.txt)
endif()
