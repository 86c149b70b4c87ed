file(READ summary.h summary_header)
file(READ summary.cu summary_source)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS summary.h summary.cu)
configure_file(summary_sources.cpp.in summary_sources.cpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(glassdnn-bench ${sources} ${CMAKE_CURRENT_BINARY_DIR}/summary_sources.cpp)
precompile_common_headers(glassdnn-bench)
target_include_directories(glassdnn-bench PRIVATE .)
# It opens the library at run time. Linked, ours would take the peer's calls.
target_link_libraries(glassdnn-bench PRIVATE glassdnn_runner glassdnn_support)
add_dependencies(glassdnn-bench cudnn)
install(TARGETS glassdnn-bench RUNTIME DESTINATION bin)
