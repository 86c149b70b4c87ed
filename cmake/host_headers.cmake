# For a toolchain with a C library of its own. The host's header-only libraries serve, but the
# host's C library beside them must stay out of sight.
set(headers ${CMAKE_BINARY_DIR}/host-headers)
file(MAKE_DIRECTORY ${headers})
foreach(library fmt nlohmann)
  file(CREATE_LINK /usr/include/${library} ${headers}/${library} SYMBOLIC)
endforeach()
set(FMT_INCLUDE_DIR ${headers} CACHE PATH "")
set(JSON_INCLUDE_DIR ${headers} CACHE PATH "")
set(Eigen3_DIR /usr/share/eigen3/cmake CACHE PATH "")
