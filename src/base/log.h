#pragma once

#include <string>
#include <string_view>

#include "base/settings.h"

namespace glassdnn {

inline bool logging(LogLevel level) { return settings().log >= level; }

// Whether failed calls are logged, which NVIDIA's variables can ask for without the other calls.
bool logging_errors();

// Writes "glassdnn: TEXT" in one piece, so that threads and processes can share a log.
void log_line(std::string_view text);

// Likewise, but on standard error whatever the settings, and only once for each text. It is for
// causes that the user must learn, since frameworks hide our messages.
void tell_once(const std::string& text);

}  // namespace glassdnn
