file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(glassdnn_mock_gpu SHARED ${sources})
set(folder ${PROJECT_BINARY_DIR}/mock_gpu)
set_target_properties(glassdnn_mock_gpu PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                                   LIBRARY_OUTPUT_DIRECTORY ${folder})
target_include_directories(glassdnn_mock_gpu PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(glassdnn_mock_gpu PRIVATE ${CMAKE_DL_LIBS})
target_link_options(glassdnn_mock_gpu PRIVATE LINKER:-Bsymbolic)

# Clients open these by name, and TensorFlow hides the GPU if one is missing.
file(MAKE_DIRECTORY ${folder}/cuda13 ${folder}/cuda10)
foreach(name nvidia-ml.so.1 cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusolver.so.11
             cusparse.so.12)
  file(CREATE_LINK libcuda.so.1 ${folder}/lib${name} SYMBOLIC)
endforeach()
# These are apart, because a client that links them needs every symbol of the real files.
foreach(name cudart cublas cublasLt)
  file(CREATE_LINK ../libcuda.so.1 ${folder}/cuda13/lib${name}.so.13 SYMBOLIC)
endforeach()
foreach(name cudart.so.10.1 cublas.so.10 cufft.so.10 curand.so.10 cusolver.so.10 cusparse.so.10)
  file(CREATE_LINK ../libcuda.so.1 ${folder}/cuda10/lib${name} SYMBOLIC)
endforeach()
