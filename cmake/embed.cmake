# Builds kernel sources and the kernel pack into a target; see src/cuda/runtime/embedded.h.

include(${CMAKE_CURRENT_LIST_DIR}/zstd.cmake)

function(embed_device_sources target)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS src/cuda/*.cu src/cuda/*.cuh src/cuda/*.h)
  set(script ${PROJECT_SOURCE_DIR}/cmake/write_device_sources.cmake)
  set(output ${PROJECT_BINARY_DIR}/generated/device_sources.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DOUTPUT=${output} -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

function(embed_pack target pack)
  if(pack)
    embed_pack_file(${target} ${pack} pack_expansion.h expand_entry)
    target_link_libraries(${target} PRIVATE glassdnn_zstd)
  else()
    embed_pack_file(${target} "" kernel_pack.h nullptr)
  endif()
endfunction()

# For a program that must only know what the library has. `glassdnn-kernels pack` writes the file.
function(embed_pack_keys target pack)
  if(pack)
    embed_pack_file(${target} ${pack}.keys kernel_pack.h nullptr)
  endif()
endfunction()

function(embed_pack_file target pack header expand)
  set(output ${PROJECT_BINARY_DIR}/generated/${target}_pack.cpp)
  set(directive "")
  if(pack)
    set(directive ".incbin \"${pack}\"")
    set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS ${pack})
  endif()
  set(enter ".pushsection .rodata")
  set(leave ".popsection")
  if(WIN32)
    set(enter ".section .rdata")
    set(leave ".text")
  endif()
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "cuda/runtime/embedded.h"
#include "cuda/runtime/@header@"
asm(R"(@enter@
.balign 16
kernel_pack_begin:
@directive@
kernel_pack_end:
@leave@)");
extern "C" const char kernel_pack_begin[], kernel_pack_end[];
glassdnn::cuda::Pack glassdnn::cuda::embedded_pack() {
  return {{kernel_pack_begin, kernel_pack_end}, @expand@};
}
]])
  target_sources(${target} PRIVATE ${output})
endfunction()
