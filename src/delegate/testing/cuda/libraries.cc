// A stand-in for libcuda.so.1 and for the libraries on it, under which NVIDIA's own PJRT plugin
// makes two devices, compiles, copies and launches. Copied values are right; computed ones are not.
// Every function that is not here returns success, by a stub that the build writes.
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <thread>

#include "delegate/testing/cuda/machine.h"

namespace keel::stand_in {
namespace {

constexpr int kVersion = 13000;

template <typename T, typename Value>
CUresult Give(T* target, Value value) {
  if (target != nullptr) *target = static_cast<T>(value);
  return CUDA_SUCCESS;
}

template <typename Handle>
CUresult GiveHandle(Handle* target) {
  return Give(target, std::malloc(1));
}

template <typename Action>
CUresult InContext(const Action& action) {
  return current != nullptr ? action() : CUDA_ERROR_INVALID_CONTEXT;
}

void* At(CUdeviceptr address) { return reinterpret_cast<void*>(address); }
int CurrentCard() { return current != nullptr ? current->card : 0; }

struct Communicator {
  int ranks;
  int rank;
};
struct NcclId {
  char bytes[128];
};

}  // namespace
}  // namespace keel::stand_in

using namespace keel::stand_in;

#pragma GCC visibility push(default)
extern "C" {

// Cards and contexts.
CUresult cuDriverGetVersion(int* version) { return Give(version, kVersion); }
CUresult cuDeviceGetCount(int* count) {
  return Give(count, std::getenv("STAND_IN_ONE_CARD") != nullptr ? 1 : 2);
}
CUresult cuDeviceGet(CUdevice* device, int card) { return Give(device, card); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "NVIDIA A100-SXM4-40GB");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice card) {
  std::snprintf(id, size, "0000:0%d:00.0", card);
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return Give(bytes, kCardBytes); }
CUresult cuMemGetInfo(size_t* free, size_t* total) { return Give(free, *total = kCardBytes); }
CUresult cuGetErrorName(CUresult error, const char** name) {
  return Give(name, error == CUDA_ERROR_ASSERT ? "CUDA_ERROR_ASSERT" : "STAND_IN_ERROR");
}
CUresult cuGetErrorString(CUresult, const char** text) { return Give(text, kErrorText); }
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuGetProcAddress(const char*, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  *function = nullptr;
  return CUDA_ERROR_NOT_FOUND;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  // An A100's, by the numbers of CUdevice_attribute.
  static const std::map<int, int> kKnown = {
      {1, 1024},     {2, 1024},    {3, 1024},     {4, 64},    {5, 2147483647},
      {6, 65535},    {7, 65535},   {8, 49152},    {10, 32},   {12, 65536},
      {13, 1410000}, {16, 108},    {36, 1215000}, {37, 5120}, {38, 41943040},
      {39, 2048},    {41, 1},      {75, 8},       {76, 0},    {81, 167936},
      {82, 65536},   {97, 166912}, {102, 1},      {106, 32},  {115, 1}};
  return Give(value, kKnown.contains(attribute) ? kKnown.at(attribute) : 0);
}
CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) { return Give(can, 1); }
CUresult cuDevicePrimaryCtxGetState(CUdevice card, unsigned* flags, int* is_active) {
  *flags = 0;
  return Give(is_active, contexts[card].users > 0);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice card) {
  ++contexts[card].users;
  return Give(context, &contexts[card]);
}
CUresult cuCtxGetCurrent(CUcontext* context) { return Give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return Give(&current, context); }
CUresult cuCtxGetDevice(CUdevice* card) {
  return InContext([&] { return Give(card, current->card); });
}
CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  return Give(greatest, -5);
}
CUresult cuCtxSynchronize() { return Enqueue(nullptr, AwaitContext); }

// Streams and events.
CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return InContext([&] { return Give(stream, NewStream()); });
}
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return Give(context, IsQueue(stream) ? stream->context : current);
}
CUresult cuStreamSynchronize(CUstream stream) {
  if (IsQueue(stream)) stream->Await();
  return CUDA_SUCCESS;
}
CUresult cuStreamQuery(CUstream stream) {
  return !IsQueue(stream) || stream->IsIdle() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  Give(status, CU_STREAM_CAPTURE_STATUS_NONE);
  return contexts[CurrentCard()].fault;
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return Enqueue(stream, [=] { function(data); });
}
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void* data, unsigned) {
  return Enqueue(stream, [=] { function(stream, CUDA_SUCCESS, data); });
}
CUresult cuEventCreate(CUevent* event, unsigned) {
  return InContext([&] { return Give(event, new CUevent_st); });
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  Record(event, stream);
  return CUDA_SUCCESS;
}
CUresult cuEventQuery(CUevent event) {
  const bool is_reached =
      LastRecordOf(event).wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  return is_reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return Enqueue(stream, [record = LastRecordOf(event)] { record.wait(); });
}
CUresult cuEventSynchronize(CUevent event) { return cuStreamWaitEvent(nullptr, event, 0); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) { return Give(milliseconds, 1); }

// Memory.
CUresult cuMemAlloc(CUdeviceptr* start, size_t bytes) {
  return InContext([&] { return Map(start, bytes, false); });
}
CUresult cuMemAllocManaged(CUdeviceptr* start, size_t bytes, unsigned) {
  return Map(start, bytes, true);
}
CUresult cuMemHostAlloc(void** start, size_t bytes, unsigned) {
  return InContext([&] { return Map(start, bytes, true); });
}
CUresult cuMemAllocFromPoolAsync(CUdeviceptr* start, size_t bytes, CUmemoryPool, CUstream) {
  return Map(start, bytes, false);
}
CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps*) { return GiveHandle(pool); }
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice) { return GiveHandle(pool); }
CUresult cuMemFree(CUdeviceptr start) { return Unmap(start); }
CUresult cuMemFreeHost(void* start) { return Unmap(reinterpret_cast<CUdeviceptr>(start)); }
CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return Give(bytes, 2 << 20);
}
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp*,
                     unsigned long long) {
  return bytes > kCardBytes ? CUDA_ERROR_OUT_OF_MEMORY : Give(handle, 1);
}
CUresult cuMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {
  return Map(start, bytes, false);
}
CUresult cuMemAddressFree(CUdeviceptr start, size_t) { return Unmap(start); }
CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  const Block block = BlockOf(At(address));
  Give(start, block.start);
  return Give(bytes, block.bytes);
}
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const Block block = BlockOf(At(address));
  if (block.start == 0) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return Give(static_cast<CUcontext*>(value), block.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return Give(static_cast<int*>(value),
                  block.is_of_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return Give(static_cast<int*>(value), block.context != nullptr ? block.context->card : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return Give(static_cast<bool*>(value), false);
    default:
      return CUDA_SUCCESS;
  }
}

// Copies. As in the driver, one from pageable memory is staged, and one to it waits.
CUresult cuMemcpyHtoD(CUdeviceptr target, const void* source, size_t bytes) {
  return Copy(At(target), source, bytes, nullptr);
}
CUresult cuMemcpyDtoH(void* target, CUdeviceptr source, size_t bytes) {
  return Copy(target, At(source), bytes, nullptr);
}
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return Copy(At(target), At(source), bytes, stream);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t bytes, CUstream stream) {
  if (BlockOf(source).start != 0) return Copy(At(target), source, bytes, stream);
  return Enqueue(stream, [=, staged = std::string(static_cast<const char*>(source), bytes)] {
    std::memcpy(At(target), staged.data(), bytes);
  });
}
CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t bytes, CUstream stream) {
  Copy(target, At(source), bytes, stream);
  return BlockOf(target).start != 0 ? CUDA_SUCCESS : cuStreamSynchronize(stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(target, source, bytes, stream);
}
CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext, CUdeviceptr source, CUcontext,
                           size_t bytes, CUstream stream) {
  return cuMemcpyAsync(target, source, bytes, stream);
}

// Kernels.
CUresult cuModuleLoadFatBinary(CUmodule* module, const void*) {
  return InContext([&] { return GiveHandle(module); });
}
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return cuModuleLoadFatBinary(module, image);
}
CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
  return cuModuleLoadFatBinary(module, image);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  return GiveHandle(function);
}
CUresult cuModuleGetGlobal(CUdeviceptr* start, size_t* bytes, CUmodule, const char*) {
  constexpr size_t kAnyConstantFits = 1 << 20;
  Give(bytes, kAnyConstantFits);
  return Map(start, kAnyConstantFits, false);
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  return Give(value, attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction, int, size_t,
                                                              unsigned) {
  return Give(blocks, 1);
}
CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, CUstream stream, void**, void**) {
  return RunKernel(stream);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction, void**, void**) {
  return RunKernel(config->hStream);
}

// The runtime.
int cudaRuntimeGetVersion(int* version) { return Give(version, kVersion); }
int cudaDriverGetVersion(int* version) { return Give(version, kVersion); }
int cudaGetDeviceCount(int* count) { return cuDeviceGetCount(count); }
int cudaGetDevice(int* card) { return Give(card, CurrentCard()); }
int cudaSetDevice(int card) { return cuCtxSetCurrent(&contexts[card]); }
int cudaGetFuncBySymbol(void** function, const void*) { return GiveHandle(function); }
const char* cudaGetErrorString(int) { return kErrorText; }
void* __cudaRegisterFatBinary(void*) { return std::calloc(1, sizeof(void*)); }
int cudaMemcpyAsync(void* target, const void* source, size_t bytes, int kind, CUstream stream) {
  constexpr int kToDevice = 1;
  if (kind != kToDevice) return Copy(target, source, bytes, stream);
  return cuMemcpyHtoDAsync(reinterpret_cast<CUdeviceptr>(target), source, bytes, stream);
}
int cudaStreamSynchronize(CUstream stream) { return cuStreamSynchronize(stream); }

// NVML, whose missing functions count as unsupported.
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
const char* nvmlErrorString(int) { return kErrorText; }
int nvmlDeviceGetHandleByPciBusId_v2(const char*, void** device) { return Give(device, contexts); }

// NCCL, which here opens no socket and moves no data.
int ncclGetVersion(int* version) { return Give(version, 22809); }
int ncclGetUniqueId(NcclId* id) { return Give(id, NcclId{{1}}); }
int ncclCommInitRankConfig(Communicator** made, int ranks, NcclId, int rank, void*) {
  return Give(made, new Communicator{ranks, rank});
}
int ncclCommInitRankScalable(Communicator** made, int ranks, int rank, int, NcclId*, void*) {
  return Give(made, new Communicator{ranks, rank});
}
int ncclCommCount(Communicator* communicator, int* ranks) {
  return Give(ranks, communicator->ranks);
}
int ncclCommUserRank(Communicator* communicator, int* rank) {
  return Give(rank, communicator->rank);
}
// Slow, as when it first connects, so that a shutdown finds the transfer in flight.
int ncclSend(const void*, size_t, int, int, Communicator*, CUstream) {
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  return 0;
}
int ncclCommGetAsyncError(Communicator*, int* error) { return Give(error, 0); }
const char* ncclGetErrorString(int) { return kErrorText; }
const char* ncclGetLastError(Communicator*) { return kErrorText; }

// cuDNN, cuBLAS and cuSOLVER. A property is the major, the minor or the patch version.
size_t cudnnGetVersion() { return 99900; }
int cudnnGetProperty(int property, int* value) {
  return Give(value, property == 0 ? 9 : property == 1 ? 99 : 0);
}
int cudnnCreate(void** handle) { return GiveHandle(handle); }
int cublasGetProperty(int property, int* value) { return Give(value, property == 0 ? 13 : 2); }
int cublasCreate_v2(void** handle) { return GiveHandle(handle); }
int cublasLtCreate(void** handle) { return GiveHandle(handle); }
int cusolverDnCreate(void** handle) { return GiveHandle(handle); }
int cusolverDnSgetrf_bufferSize(void*, int, int, float*, int, int* floats) {
  return Give(floats, 1);
}

}  // extern "C"
#pragma GCC visibility pop
