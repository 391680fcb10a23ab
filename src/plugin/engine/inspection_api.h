// What libkeel.so exports to say what Keel would do. None needs a client, and KeelFree releases
// each text that they give.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

struct KeelExplanation {
  char* error;  // If not null, the others are.
  char* text;
  char* json;
  char* page;
  bool fits;
};
// `program` is StableHLO. For `devices` 0 it says itself how many it needs; a program for one is
// replicated on more. For `device_bytes` 0 the budget comes from the settings.
KeelExplanation KeelExplain(const char* program, size_t size, int devices, int64_t device_bytes);
// A JSON object: "facts" of the version and the processor, and the "settings" in force. Or "error".
char* KeelDescribeSetup();
void KeelFree(char* text);

}  // extern "C"
#pragma GCC visibility pop
