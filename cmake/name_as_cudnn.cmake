# Exports the API and nothing else, under that symbol version.
function(export_as target version)
  set(exports ${PROJECT_BINARY_DIR}/generated/${version}.map)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/exports.map.in ${exports} @ONLY)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
endfunction()

# Gives a shared library the file name, soname and symbol version of cuDNN's major version `major`.
# For -lcudnn, an old version has a folder of its own, such as lib/cudnn8.
function(name_as_cudnn target major)
  export_as(${target} libcudnn.so.${major})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cudnn)
  set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cudnn${major})
  if(WIN32)
    set_target_properties(${target} PROPERTIES PREFIX "" RUNTIME_OUTPUT_NAME cudnn64_${major}
                                               IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
    if(major LESS 9)
      set_target_properties(${target} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${folder})
    endif()
    return()
  endif()
  # -Bsymbolic keeps our calls inside our library when NVIDIA's is loaded too. With nodelete, our
  # threads and loaded kernels outlive a dlclose.
  target_link_options(${target} PRIVATE "LINKER:-Bsymbolic,-z,nodelete")
  if(NOT GLASSDNN_SANITIZE)  # Their run-time libraries are in the program.
    target_link_options(${target} PRIVATE "LINKER:-z,defs")
  endif()
  if(major LESS 9)
    set_target_properties(${target} PROPERTIES SUFFIX .so.${major})
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ../libcudnn.so.${major} ${folder}/libcudnn.so SYMBOLIC)
  else()
    set_target_properties(${target} PROPERTIES SOVERSION ${major})
  endif()
endfunction()
