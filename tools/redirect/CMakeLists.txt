add_library(glassdnn_redirect MODULE dlopen.cpp)
# Whatever the build's type, dlopen must end in a tail call.
target_compile_options(glassdnn_redirect PRIVATE -O2 -fno-exceptions -fvisibility=hidden)
target_link_options(glassdnn_redirect PRIVATE "LINKER:--as-needed,-z,defs")
target_link_libraries(glassdnn_redirect PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(cudnn glassdnn_redirect)
install(TARGETS glassdnn_redirect LIBRARY DESTINATION lib)
