# Writes OUTPUT, which defines every function that the header HEADER of cuDNN MAJOR declares. COMPILER
# preprocesses it. Two of glassdnn's own functions are added, by which tools know the library.
execute_process(COMMAND ${COMPILER} -E -P -DGLASSDNN_NO_CUDA_HEADERS -x c ${HEADER}
                OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
string(APPEND text "const char* glassdnnGetVersion(void); size_t glassdnnGetApiVersion(void);")
# CMake's lists give brackets a meaning, and an array parameter is a pointer anyway.
string(REGEX REPLACE "([A-Za-z0-9_]+)\\[\\]" "* \\1" text "${text}")
string(REGEX REPLACE "[ \n]+" " " text "${text}")
set(pattern "(cudnnStatus_t|size_t|const char\\*) ((cu|glass)dnn[A-Z][A-Za-z0-9_]*)\\(([^()]*)\\)")
string(REGEX MATCHALL "${pattern}" declarations "${text}")

set(code "#include \"${HEADER}\"\n#include \"forwarder/forward.h\"\n")
string(APPEND code "using namespace glassdnn::forwarder;\n")
foreach(declaration IN LISTS declarations)
  string(REGEX MATCH "${pattern}" declaration "${declaration}")
  set(result ${CMAKE_MATCH_1})
  set(name ${CMAKE_MATCH_2})
  string(REGEX REPLACE "[^,]*[ *]([A-Za-z0-9_]+)" "\\1" arguments "${CMAKE_MATCH_4}")
  string(REGEX REPLACE ",void$" "" arguments "target.get(${MAJOR},__func__),${arguments}")
  string(APPEND code "extern \"C\" ${declaration} {
  static constinit Target target;
  return forward<${result}>(${arguments});
}\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
