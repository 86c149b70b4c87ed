# The toolchain of a release: GCC against glibc 2.28, which `scripts/setup manylinux` installs.
file(GLOB CMAKE_CXX_COMPILER ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux/bin/*-conda-linux-gnu-g++)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "The toolchain is missing: run `scripts/setup manylinux`")
endif()

# Those systems' C++ library is too old for C++20. The version script keeps our copy private. The
# unwinder stays shared, because a process must have only one.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--exclude-libs,libstdc++.a")
endforeach()

# The library must need no zstd on the user's system.
set(ZSTD_INCLUDE_DIR ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux/include CACHE PATH "")
set(ZSTD_LIBRARY ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux/lib/libzstd.a CACHE FILEPATH "")

include(${CMAKE_CURRENT_LIST_DIR}/host_headers.cmake)
