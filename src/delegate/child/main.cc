// keel-vendor LIBRARY: the child that the delegate starts where there is no Python to be one.
#include <dlfcn.h>

#include <cstdio>

#include "delegate/api.h"

int main(int count, char** words) {
  void* library = count == 2 ? dlopen(words[1], RTLD_NOW) : nullptr;
  void* serve = library != nullptr ? dlsym(library, "KeelServeVendor") : nullptr;
  if (serve == nullptr) {
    std::fprintf(stderr, "keel-vendor: %s\n",
                 count == 2 ? dlerror() : "only Keel's delegate starts this");
    return 2;
  }
  reinterpret_cast<decltype(&KeelServeVendor)>(serve)(nullptr);
}
