// The few functions of libcuda.so.1 that Keel calls. It is looked for at run time.
#pragma once

#include <cstddef>

namespace keel::delegate {

// Each returns a CUresult.
struct CudaDriver {
  static constexpr int kSuccess = 0;

  // Loading it starts nothing. Null without one.
  static const CudaDriver* Find();
  // Null until Find has succeeded.
  static const CudaDriver* Found();

  int (*get_context)(void** context);
  int (*set_context)(void* context);
  int (*copy_to_host)(void* target, const void* source, size_t bytes, void* stream);
  int (*copy_to_device)(void* target, const void* source, size_t bytes, void* stream);
  int (*synchronize)(void* stream);
  int (*is_capturing)(void* stream, int* status);
  int (*count_cards)(int* count);
  int (*get_primary_state)(int card, unsigned* flags, int* is_active);
  int (*retain_primary)(void** context, int card);
  int (*get_error_name)(int error, const char** name);
  int (*get_error_text)(int error, const char** text);
};

}  // namespace keel::delegate
