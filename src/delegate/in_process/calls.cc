#include "delegate/in_process/calls.h"

#include "delegate/in_process/arguments.h"
#include "delegate/in_process/cuda_guard.h"
#include "delegate/in_process/events.h"
#include "delegate/in_process/execute.h"
#include "delegate/in_process/vendor.h"
#include "delegate/signature.h"

namespace keel::delegate {
namespace {

void Adopt(PJRT_Buffer*& buffer, const Handle& subject) {
  AdoptBuffer(buffer, subject.session)->producer = subject.producer;
}

void Adopt(PJRT_Event*& event, const Handle& subject) {
  if (event != nullptr) event = StandIn(event, subject.session.work().Extend(), subject.producer);
}
void Adopt(PJRT_LoadedExecutable*& executable, const Handle& subject) {
  Register(Kind::kLoadedExecutable, executable, subject.session)->loaded =
      std::make_shared<Loaded>();
}
void Adopt(PJRT_Executable*& executable, const Handle& subject) {
  Register(Kind::kExecutable, executable, subject.session);
}
void Adopt(PJRT_AsyncHostToDeviceTransferManager*& manager, const Handle& subject) {
  Register(Kind::kTransferManager, manager, subject.session);
}

void Discard(PJRT_Buffer* buffer) { Unregister(Kind::kBuffer, buffer); }
void Discard(PJRT_Event* event) { DestroyOwnEvent(event); }
void Discard(PJRT_LoadedExecutable* loaded) { Unregister(Kind::kLoadedExecutable, loaded); }
void Discard(PJRT_Executable* executable) { Unregister(Kind::kExecutable, executable); }
void Discard(PJRT_AsyncHostToDeviceTransferManager* manager) {
  Unregister(Kind::kTransferManager, manager);
}

// A device or a memory of a client that has been destroyed must not reach the vendor.
template <typename Args>
absl::Status CheckPlaces(const Args& args) {
  const auto check = [](Kind kind, const void* pointer) {
    const std::shared_ptr<Handle> handle = pointer != nullptr ? Find(kind, pointer) : nullptr;
    return handle && handle->session.work().closed() ? lifecycle::ShutdownError()
                                                     : absl::OkStatus();
  };
  if constexpr (requires { args.dst_device; }) return check(Kind::kDevice, args.dst_device);
  if constexpr (requires { args.dst_memory; }) return check(Kind::kMemory, args.dst_memory);
  if constexpr (requires {
                  args.device;
                  args.memory;
                }) {
    KEEL_RETURN_IF_ERROR(check(Kind::kDevice, args.device));
    return check(Kind::kMemory, args.memory);
  }
  return absl::OkStatus();
}

// Runs `call(subject)`, where the subject is null if the side tables lack it. `outputs` are the
// fields that then hold new objects of the vendor's.
template <Kind kKind, auto... outputs, typename Args, typename Call>
absl::Status Supervise(Args& args, const Call& call) {
  KEEL_ASSIGN(const std::shared_ptr<Handle> subject, Resolve(kKind, SubjectOf(args)));
  lifecycle::Lease lease;
  if (subject) {
    KEEL_ASSIGN(lease, subject->session.work().Enter());
  }
  KEEL_RETURN_IF_ERROR(CheckPlaces(args));
  CudaGuard guard;
  KEEL_RETURN_IF_ERROR(call(subject.get()));
  if (!subject) return absl::OkStatus();
  (Adopt(args.*outputs, *subject), ...);
  absl::Status restored = guard.Restore();
  if (!restored.ok()) (Discard(args.*outputs), ...);
  return restored;
}

template <Kind kKind, auto kSlot, typename Args, auto... outputs>
absl::Status Action(Args& args) {
  return Supervise<kKind, outputs...>(
      args, [&](Handle*) { return Vendor().Forward(Vendor().table().*kSlot, args); });
}

// Gives something up, so there is nothing left for it to do after a shutdown.
template <Kind kKind, auto kSlot, typename Args>
absl::Status GivingUp(Args& args) {
  const auto resolved = Resolve(kKind, SubjectOf(args));
  if (!resolved.ok()) return absl::OkStatus();
  const std::shared_ptr<Handle>& subject = *resolved;
  const lifecycle::Lease lease = subject ? subject->session.Touch() : nullptr;
  if (subject && (!lease || lease->inherited())) return absl::OkStatus();
  const CudaGuard guard;
  return Vendor().Forward(Vendor().table().*kSlot, args);
}

template <Kind kKind, auto kSlot, typename Args>
absl::Status Destructor(Args& args) {
  void* const subject = SubjectOf(args);
  if (subject == nullptr || Unregister(kKind, subject)) return absl::OkStatus();
  if (!Resolve(kKind, subject).ok() || Unregister(kKind, subject)) return absl::OkStatus();
  const CudaGuard guard;
  return Vendor().Forward(Vendor().table().*kSlot, args);
}

template <auto kSlot, typename Args>
absl::Status WithoutClient(Args& args) {
  const CudaGuard guard;
  return Vendor().Forward(Vendor().table().*kSlot, args);
}

// With zero copy, the host's memory is in use until the buffer is freed: that is no work in flight.
absl::Status BufferFromHost(PJRT_Client_BufferFromHostBuffer_Args& args) {
  args.done_with_host_buffer = nullptr;
  absl::Status status =
      Supervise<Kind::kClient, &PJRT_Client_BufferFromHostBuffer_Args::buffer>(args, [&](Handle*) {
        KEEL_RETURN_IF_ERROR(
            Vendor().Forward(Vendor().table().PJRT_Client_BufferFromHostBuffer, args));
        args.done_with_host_buffer = StandIn(args.done_with_host_buffer, nullptr);
        return absl::OkStatus();
      });
  if (!status.ok()) Discard(args.done_with_host_buffer);
  return status;
}

// XLA's client aborts if this fails, so the event carries the error.
absl::Status ReadyEvent(PJRT_Buffer_ReadyEvent_Args& args) {
  using Args = PJRT_Buffer_ReadyEvent_Args;
  absl::Status status =
      Action<Kind::kBuffer, &abi::Api::PJRT_Buffer_ReadyEvent, Args, &Args::event>(args);
  if (status.ok()) return status;
  const OwnEvent failed = MakeOwnEvent();
  failed.event->Set(std::move(status));
  args.event = failed.handle;
  return absl::OkStatus();
}

// After a deadline the framework frees the target. So the vendor writes elsewhere while the launch
// that makes the buffer is still running.
template <auto kSlot, auto kSize, typename Args>
absl::Status CopyToHost(Args& args) {
  args.event = nullptr;
  const std::shared_ptr<Handle> source = Find(Kind::kBuffer, SubjectOf(args));
  if (!source || !source->producer || source->producer->succeeded() || args.dst == nullptr) {
    return Action<Kind::kBuffer, kSlot, Args, &Args::event>(args);
  }
  if (source->producer->ready()) return source->producer->Await();
  return Supervise<Kind::kBuffer>(args, [&](Handle*) {
    const auto staging = std::make_shared<std::string>(args.*kSize, '\0');
    void* const target = std::exchange(args.dst, staging->data());
    const absl::Status status = Vendor().Forward(Vendor().table().*kSlot, args);
    args.dst = target;
    KEEL_RETURN_IF_ERROR(status);
    const OwnEvent own = MakeOwnEvent(source->producer);
    Follow(std::exchange(args.event, own.handle), source->session.work().Extend(),
           [=, launch = source->producer](const absl::Status& copied) {
             launch->OnReady([=](const absl::Status& in_time) {
               if (in_time.ok() && copied.ok())
                 std::memcpy(target, staging->data(), staging->size());
               own.event->Set(in_time.ok() ? copied : in_time);
             });
           });
    return absl::OkStatus();
  });
}

absl::Status AddReference(PJRT_Buffer_IncreaseExternalReferenceCount_Args& args) {
  return Supervise<Kind::kBuffer>(args, [&](Handle* buffer) {
    KEEL_NOT_NULL(buffer);
    KEEL_RETURN_IF_ERROR(
        Vendor().Forward(Vendor().table().PJRT_Buffer_IncreaseExternalReferenceCount, args));
    buffer->session.Pin();
    ++buffer->references;
    return absl::OkStatus();
  });
}

absl::Status DropReference(PJRT_Buffer_DecreaseExternalReferenceCount_Args& args) {
  const std::shared_ptr<Handle> buffer = Find(Kind::kBuffer, args.buffer);
  if (buffer && (buffer->DropReference() || buffer->session.work().closed()))
    return absl::OkStatus();
  return InvalidArgument("the buffer has no external reference");
}

// Runs `compile` on a program that has passed Keel's check.
template <typename Args, typename Compile>
absl::Status WithCheckedProgram(Args& args, std::optional<int64_t> device_memory_bytes,
                                Signature& signature, const Compile& compile) {
  KEEL_NOT_NULL(args.program);
  auto program = Vendor().Pad(args.program);
  KEEL_ASSIGN(const auto format, abi::TextOf(program->format, program->format_size, "format"));
  KEEL_ASSIGN(const auto code, abi::TextOf(program->code, program->code_size, "code"));
  KEEL_ASSIGN(const auto options,
              abi::TextOf(args.compile_options, args.compile_options_size, "compile_options"));
  KEEL_ASSIGN(signature, Signature::Read(format, code, options, device_memory_bytes));
  const PJRT_Program* const given = std::exchange(args.program, program.get());
  absl::Status status = Vendor().Forward(compile, args);
  args.program = given;
  return status;
}

absl::Status CompileAndLoad(PJRT_Client_Compile_Args& args) {
  args.executable = nullptr;
  Signature signature;
  KEEL_RETURN_IF_ERROR(
      Supervise<Kind::kClient, &PJRT_Client_Compile_Args::executable>(args, [&](Handle* client) {
        KEEL_NOT_NULL(client);
        return WithCheckedProgram(args, client->session.settings().device_memory_bytes, signature,
                                  Vendor().table().PJRT_Client_Compile);
      }));
  Find(Kind::kLoadedExecutable, args.executable)->loaded->signature = std::move(signature);
  return absl::OkStatus();
}

absl::Status CompileAhead(PJRT_Compile_Args& args) {
  args.executable = nullptr;
  lifecycle::Lease lease;
  if (const std::shared_ptr<Handle> client = Find(Kind::kClient, args.client)) {
    KEEL_ASSIGN(lease, client->session.work().Enter());
  }
  return Supervise<Kind::kTopology>(args, [&](Handle*) {
    Signature unused;
    return WithCheckedProgram(args, std::nullopt, unused, Vendor().table().PJRT_Compile);
  });
}

absl::Status OptimizedProgram(PJRT_Executable_OptimizedProgram_Args& args) {
  KEEL_NOT_NULL(args.program);
  auto program = Vendor().Pad(args.program);
  PJRT_Program* const given = std::exchange(args.program, program.get());
  absl::Status status =
      Action<Kind::kExecutable, &abi::Api::PJRT_Executable_OptimizedProgram>(args);
  program.CopyBack(given);
  args.program = given;
  return status;
}

}  // namespace

void ServeCalls(abi::Api& api) {
#define KEEL_SLOT(name) &abi::Api::PJRT_##name, PJRT_##name##_Args
#define KEEL_SERVE(how, kind, name) \
  Intercept(api.PJRT_##name, Entry<how<Kind::kind, KEEL_SLOT(name)>>) /* NOLINT: a template. */
#define KEEL_MAKES(kind, name, output) \
  Intercept(api.PJRT_##name,           \
            Entry<Action<Kind::kind, KEEL_SLOT(name), &PJRT_##name##_Args::output>>)
#define KEEL_PASS(name) Intercept(api.PJRT_##name, Entry<WithoutClient<KEEL_SLOT(name)>>)
  Intercept(api.PJRT_Client_Compile, Entry<CompileAndLoad>);
  Intercept(api.PJRT_Client_BufferFromHostBuffer, Entry<BufferFromHost>);
  KEEL_MAKES(kClient, Client_CreateViewOfDeviceBuffer, buffer);
  KEEL_MAKES(kClient, Client_CreateUninitializedBuffer, buffer);
  KEEL_MAKES(kClient, Client_CreateAliasBuffer, alias_buffer);
  KEEL_MAKES(kClient, Client_CreateBuffersForAsyncHostToDevice, transfer_manager);
  KEEL_MAKES(kClient, Executable_DeserializeAndLoad, loaded_executable);
  KEEL_MAKES(kClient, Client_Load, loaded_executable);
  KEEL_SERVE(Action, kClient, Client_LookupDevice);
  KEEL_SERVE(Action, kClient, Client_LookupAddressableDevice);
  KEEL_SERVE(Action, kClient, Client_DefaultDeviceAssignment);
  KEEL_SERVE(Action, kClient, Client_DmaMap);
  KEEL_SERVE(GivingUp, kClient, Client_DmaUnmap);
  KEEL_SERVE(GivingUp, kClient, Client_FulfillAliasBuffer);
  KEEL_SERVE(GivingUp, kClient, Client_UpdateGlobalProcessInfo);
  KEEL_SERVE(Action, kDevice, Device_MemoryStats);
  KEEL_SERVE(Action, kTopology, TopologyDescription_Serialize);
  Intercept(api.PJRT_Compile, Entry<CompileAhead>);

  Intercept(api.PJRT_LoadedExecutable_Execute, Entry<Execute>);
  KEEL_MAKES(kLoadedExecutable, LoadedExecutable_GetExecutable, executable);
  KEEL_SERVE(Action, kLoadedExecutable, LoadedExecutable_Fingerprint);
  KEEL_SERVE(Action, kLoadedExecutable, LoadedExecutable_GetDeviceAssignment);
  KEEL_SERVE(GivingUp, kLoadedExecutable, LoadedExecutable_Delete);
  KEEL_SERVE(Destructor, kLoadedExecutable, LoadedExecutable_Destroy);

  Intercept(api.PJRT_Executable_OptimizedProgram, Entry<OptimizedProgram>);
  KEEL_SERVE(Action, kExecutable, Executable_Fingerprint);
  KEEL_SERVE(Action, kExecutable, Executable_GetCompiledMemoryStats);
  KEEL_SERVE(Action, kExecutable, Executable_GetCostAnalysis);
  KEEL_SERVE(Action, kExecutable, Executable_OutputDimensions);
  KEEL_SERVE(Action, kExecutable, Executable_OutputElementTypes);
  KEEL_SERVE(Action, kExecutable, Executable_OutputMemoryKinds);
  KEEL_SERVE(Action, kExecutable, Executable_Serialize);
  KEEL_SERVE(Destructor, kExecutable, Executable_Destroy);

  Intercept(api.PJRT_Buffer_ReadyEvent, Entry<ReadyEvent>);
  Intercept(
      api.PJRT_Buffer_ToHostBuffer,
      Entry<CopyToHost<&abi::Api::PJRT_Buffer_ToHostBuffer,
                       &PJRT_Buffer_ToHostBuffer_Args::dst_size, PJRT_Buffer_ToHostBuffer_Args>>);
  Intercept(api.PJRT_Buffer_CopyRawToHost,
            Entry<CopyToHost<&abi::Api::PJRT_Buffer_CopyRawToHost,
                             &PJRT_Buffer_CopyRawToHost_Args::transfer_size,
                             PJRT_Buffer_CopyRawToHost_Args>>);
  KEEL_MAKES(kBuffer, Buffer_CopyToDevice, dst_buffer);
  KEEL_MAKES(kBuffer, Buffer_CopyToMemory, dst_buffer);
  KEEL_SERVE(Action, kBuffer, Buffer_GetMemoryLayout);
  Intercept(api.PJRT_Buffer_IncreaseExternalReferenceCount, Entry<AddReference>);
  KEEL_SERVE(Action, kBuffer, Buffer_OnDeviceSizeInBytes);
  KEEL_SERVE(Action, kBuffer, Buffer_OpaqueDeviceMemoryDataPointer);
  KEEL_SERVE(Action, kBuffer, Buffer_UnpaddedDimensions);
  KEEL_SERVE(Action, kBuffer, Buffer_UnsafePointer);
  Intercept(api.PJRT_Buffer_DecreaseExternalReferenceCount, Entry<DropReference>);
  KEEL_SERVE(GivingUp, kBuffer, Buffer_Delete);
  KEEL_SERVE(Destructor, kBuffer, Buffer_Destroy);

  KEEL_MAKES(kTransferManager, AsyncHostToDeviceTransferManager_RetrieveBuffer, buffer_out);
  KEEL_MAKES(kTransferManager, AsyncHostToDeviceTransferManager_TransferData,
             done_with_h2d_transfer);
  KEEL_SERVE(Action, kTransferManager, AsyncHostToDeviceTransferManager_BufferSize);
  KEEL_SERVE(GivingUp, kTransferManager, AsyncHostToDeviceTransferManager_AddMetadata);
  KEEL_SERVE(GivingUp, kTransferManager, AsyncHostToDeviceTransferManager_SetBufferError);
  KEEL_SERVE(Destructor, kTransferManager, AsyncHostToDeviceTransferManager_Destroy);

  KEEL_PASS(Plugin_Initialize);
  KEEL_PASS(Plugin_Attributes);
  KEEL_PASS(ExecuteContext_Create);
  KEEL_PASS(TopologyDescription_Create);
  KEEL_PASS(TopologyDescription_Deserialize);
  KEEL_PASS(TopologyDescription_Destroy);
  KEEL_PASS(CopyToDeviceStream_AddChunk);
  KEEL_PASS(CopyToDeviceStream_CurrentBytes);
  KEEL_PASS(CopyToDeviceStream_Destroy);
  KEEL_PASS(CopyToDeviceStream_GranuleSize);
  KEEL_PASS(CopyToDeviceStream_TotalBytes);
#undef KEEL_SLOT
#undef KEEL_SERVE
#undef KEEL_MAKES
#undef KEEL_PASS
}

}  // namespace keel::delegate
