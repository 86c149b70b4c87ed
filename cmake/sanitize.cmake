# GLASSDNN_SANITIZE=address also checks for undefined behaviour, and builds the fuzzers.
if(NOT GLASSDNN_SANITIZE)
  return()
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "GLASSDNN_SANITIZE needs Clang, not ${CMAKE_CXX_COMPILER_ID}")
elseif(GLASSDNN_SANITIZE STREQUAL address)
  # C lets clients pass any int for an enumeration, and we read it in order to refuse it.
  # The driver's functions are declared with other names for their opaque types.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=enum,function -fno-sanitize-recover=all)
  set(fuzzer_coverage -fsanitize=fuzzer-no-link)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(GLASSDNN_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "GLASSDNN_SANITIZE is ${GLASSDNN_SANITIZE}, not address or thread")
endif()
# Clang finds deprecated calls inside GCC's library.
add_compile_options(${sanitizers} -gline-tables-only -Wno-deprecated-declarations)
add_link_options(${sanitizers})

# Optimizing instrumented code takes longer than the tests save by it, except in loops over elements.
set(CMAKE_CXX_FLAGS_RELEASE -O0)
set(cpu_optimization -O1)
set(element_optimization -O1)
set_source_files_properties(src/base/data_type.cpp PROPERTIES COMPILE_OPTIONS ${element_optimization})
