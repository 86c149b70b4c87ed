# Every build knows these files, so that clang-tidy can check them.
add_library(glassdnn_fuzz_support OBJECT EXCLUDE_FROM_ALL support.cpp)
target_include_directories(glassdnn_fuzz_support PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(glassdnn_fuzz_support SYSTEM PUBLIC ${JSON_INCLUDE_DIR})
target_link_libraries(glassdnn_fuzz_support PUBLIC cudnn glassdnn_core)

foreach(name backend_descriptors cache legacy_descriptors model_file problem_line stored_plan)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE glassdnn_fuzz_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(sanitized_programs fuzz_${name})
endforeach()
