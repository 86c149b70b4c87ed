add_library(glassdnn_forwarder OBJECT old_version.cpp)
target_include_directories(glassdnn_forwarder PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(glassdnn_forwarder PUBLIC glassdnn_core)
target_compile_definitions(glassdnn_forwarder PRIVATE
  GLASSDNN_MAIN_LIBRARY="$<IF:$<PLATFORM_ID:Windows>,cudnn64_9.dll,libcudnn.so.9>")

file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
foreach(major 8 7)
  set(target cudnn${major})
  set(include ${PROJECT_SOURCE_DIR}/include/${target})
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/write_functions.cmake)
  add_custom_command(
    OUTPUT ${target}.cpp
    COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DHEADER=${include}/cudnn.h
            -DMAJOR=${major} -DOUTPUT=${target}.cpp -P ${script}
    DEPENDS ${headers} ${script}
    VERBATIM)
  add_library(${target} SHARED ${target}.cpp)
  target_link_libraries(${target} PRIVATE glassdnn_forwarder)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${include}>
                                                 $<INSTALL_INTERFACE:include/${target}>)
  name_as_cudnn(${target} ${major})
  add_dependencies(cudnn ${target})
endforeach()

if(NOT WIN32 AND NOT GLASSDNN_SANITIZE)
  set(target glassdnn_unversioned)
  add_library(${target} MODULE unversioned.cpp cudnn8.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tools)
  target_compile_definitions(${target} PRIVATE GLASSDNN_NO_CUDA_HEADERS)
  export_as(${target} ${target})
  target_link_options(${target} PRIVATE "LINKER:-Bsymbolic,-z,defs")
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(${target} cudnn8)  # Which writes their common source.
  add_dependencies(cudnn ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endif()
