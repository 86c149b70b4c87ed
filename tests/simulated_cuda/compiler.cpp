// An image is text: the hash of the rest, then the options, then filler.

#include <algorithm>
#include <cstring>
#include <string>

#include "tests/simulated_cuda/simulated_cuda.h"

namespace glassdnn::simulated {
namespace {

std::string sealed(std::string_view body) {
  return std::to_string(std::hash<std::string_view>()(body)).append(" ").append(body);
}

}  // namespace

bool is_whole_image(const char* image) {
  if (std::strncmp(image, "\177ELF", 4) == 0) return true;
  const char* space = std::strchr(image, ' ');
  return space != nullptr && sealed(space + 1) == image;
}

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = 12;
  *minor = 99;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = kCards.size();
  return 0;
}

int nvrtcGetSupportedArchs(int* architectures) {
  std::ranges::transform(kCards, architectures, &Card::architecture);
  std::sort(architectures, architectures + kCards.size());
  return 0;
}

int nvrtcCreateProgram(std::string** program, const char* /*source*/, const char* name,
                       int /*headers*/, const char* const* /*texts*/,
                       const char* const* /*paths*/) {
  *program = new std::string(name);
  return 0;
}

int nvrtcDestroyProgram(std::string** program) {
  delete *program;
  return 0;
}

int nvrtcCompileProgram(std::string* program, int count, const char* const* options) {
  for (int index = 0; index < count; ++index) *program += options[index];
  *program = sealed(program->append(2000, '.'));
  if (machine().while_compiling) machine().while_compiling();
  ++machine().compilations;
  return 0;
}

int nvrtcGetProgramLogSize(std::string* /*program*/, size_t* size) {
  *size = 0;
  return 0;
}

int nvrtcGetProgramLog(std::string* /*program*/, char* /*log*/) { return 0; }

int nvrtcGetCUBINSize(std::string* program, size_t* size) {
  *size = program->size();
  return 0;
}

int nvrtcGetCUBIN(std::string* program, char* image) {
  std::ranges::copy(*program, image);
  return 0;
}

int nvrtcGetPTXSize(std::string* program, size_t* size) { return nvrtcGetCUBINSize(program, size); }

int nvrtcGetPTX(std::string* program, char* image) { return nvrtcGetCUBIN(program, image); }

}  // extern "C"
}  // namespace glassdnn::simulated
