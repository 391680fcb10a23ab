// The handlers here are built on XLA's own C++ binding, as users' and jaxlib's are.
#include "library/ffi/custom_call.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xla/ffi/api/ffi.h>

#include <thread>

#include "abi/ffi.h"
#include "library/ffi/registry.h"
#include "library/testing.h"

namespace keel::library {
namespace {

namespace binding = ::xla::ffi;
using ir::ElementType;
using testing::Bytes;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::Status Call(const ffi::Handler& handler, CustomCallSpec spec = {},
                  const std::vector<std::span<std::byte>>& buffers = {},
                  const runtime::KernelCall& call = {}) {
  spec.target = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  EXPECT_TRUE(ffi::RegisterHandler(spec.target, handler).ok());
  const absl::StatusOr<Routine> routine = CustomCall(spec);
  return routine.ok() ? testing::RunRoutine(*routine, buffers, call) : routine.status();
}

std::string Message(const absl::Status& status) { return std::string(status.message()); }

XLA_FFI_DEFINE_HANDLER(
    kScale,
    [](binding::BufferR2<binding::F32> in, binding::Token,
       binding::ResultBufferR1<binding::F32> out, float factor, std::string_view name,
       binding::Span<const int64_t> splat, binding::Dictionary nested) {
      EXPECT_THAT(std::vector(in.dimensions().begin(), in.dimensions().end()), ElementsAre(1, 2));
      EXPECT_EQ(name, "keel");
      EXPECT_THAT(std::vector(splat.begin(), splat.end()), ElementsAre(7, 7, 7));
      EXPECT_TRUE(nested.get<bool>("flag").value());
      for (int i = 0; i < 2; ++i) out->typed_data()[i] = factor * in.typed_data()[i];
      return binding::Error::Success();
    },
    binding::Ffi::Bind()
        .Arg<binding::BufferR2<binding::F32>>()
        .Arg<binding::Token>()
        .Ret<binding::BufferR1<binding::F32>>()
        .Attr<float>("factor")
        .Attr<std::string_view>("name")
        .Attr<binding::Span<const int64_t>>("splat")
        .Attr<binding::Dictionary>("nested"));

TEST(CustomCall, PassesBuffersAndEveryKindOfAttribute) {
  CustomCallSpec spec = {
      .config = {{"factor", ir::Literal::Of({ElementType::kF32}, 2.5)},
                 {"name", "keel"},
                 {"nested", ir::Config{{"flag", ir::Literal::Of({ElementType::kBool}, 1)}}},
                 {"splat", ir::Literal::Of({ElementType::kI64, {3}}, 7)}},
      .operands = {{ElementType::kF32, {1, 2}}, {ElementType::kToken}},
      .results = {{ElementType::kF32, {2}}}};
  std::vector<float> in = {2, 4};
  std::vector<float> out(2);
  EXPECT_EQ(Call({.execute = kScale}, spec, {Bytes(in), {}, Bytes(out)}), absl::OkStatus());
  EXPECT_THAT(out, ElementsAre(5, 10));

  spec.config[3].value = ir::Literal::Of({ElementType::kI64, {int64_t{1} << 50}}, 7);
  EXPECT_EQ(Call({.execute = kScale}, spec).code(), absl::StatusCode::kResourceExhausted);
  spec.config = {{"", "opaque"}};
  EXPECT_EQ(Call({.execute = kScale}, spec).code(), absl::StatusCode::kUnimplemented);
}

TEST(CustomCall, UnknownTargetIsNamed) {
  EXPECT_THAT(Message(CustomCall({.target = "nowhere"}).status()), HasSubstr("nowhere"));
  EXPECT_FALSE(ffi::RegisterHandler("no_execute", {}).ok());
}

const std::string& LongMessage() {
  static const std::string message = std::string(100'000, 'x') + "\nthe end";
  return message;
}

XLA_FFI_DEFINE_HANDLER(
    kFail, [] { return binding::Error(binding::ErrorCode::kDataLoss, LongMessage()); },
    binding::Ffi::Bind());

XLA_FFI_Error* Throw(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start == nullptr) throw std::runtime_error("thrown");
  return nullptr;
}

XLA_FFI_Error* UseInternalApi(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start == nullptr)
    reinterpret_cast<void (*const*)()>(frame->api->internal_api)[3]();
  return nullptr;
}

XLA_FFI_Error* FromTheFuture(XLA_FFI_CallFrame* frame) {
  reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame->extension_start)
      ->metadata->api_version.major_version = 9;
  return nullptr;
}

TEST(CustomCall, FailuresBecomeWholeErrors) {
  EXPECT_TRUE(Call({.execute = kFail}) == absl::DataLossError(LongMessage()));
  EXPECT_THAT(Message(Call({.execute = kScale})), HasSubstr("Wrong number of arguments"));
  EXPECT_THAT(Message(Call({.execute = Throw})), HasSubstr("thrown"));
  EXPECT_THAT(Message(Call({.execute = UseInternalApi})), HasSubstr("internal interface"));
  EXPECT_THAT(Message(Call({.execute = FromTheFuture})), HasSubstr("version 9.0"));
}

struct Counted {
  static inline binding::TypeId id;
  static inline int alive = 0;
  Counted() { ++alive; }
  ~Counted() { --alive; }
};

binding::ErrorOr<std::unique_ptr<Counted>> MakeCounted() { return std::make_unique<Counted>(); }

XLA_FFI_DEFINE_HANDLER(kInstantiate, MakeCounted, binding::Ffi::BindInstantiate());
XLA_FFI_DEFINE_HANDLER(kPrepare, MakeCounted, binding::Ffi::BindPrepare());
XLA_FFI_DEFINE_HANDLER(
    kUseState,
    [](Counted* first, Counted* second) {
      return first != second && Counted::alive == 2 ? binding::Error::Success()
                                                    : binding::Error::Internal("no state");
    },
    binding::Ffi::Bind().Ctx<binding::State<Counted>>().Ctx<binding::Prepared<Counted>>());

void RegisterCounted() {
  Counted::id.type_id =
      *ffi::RegisterType("Counted", 0, [](void* object) { delete static_cast<Counted*>(object); });
}

TEST(CustomCall, StateLivesAsLongAsItsStage) {
  RegisterCounted();
  ASSERT_TRUE(
      ffi::RegisterHandler("stateful",
                           {.instantiate = kInstantiate, .prepare = kPrepare, .execute = kUseState})
          .ok());
  {
    const Routine routine = *CustomCall({.target = "stateful"});
    EXPECT_TRUE(routine.phases[0]->traits().blocking);
    for (int run = 0; run < 2; ++run) {
      EXPECT_EQ(Counted::alive, 1);
      EXPECT_EQ(testing::RunRoutine(routine, {}), absl::OkStatus());
    }
  }
  EXPECT_EQ(Counted::alive, 0);
  EXPECT_THAT(Message(Call({.execute = kUseState})), HasSubstr("no earlier stage"));
  EXPECT_EQ(Message(Call({.execute = kUseState, .state_may_be_null = true})), "no state");
}

TEST(CustomCall, TypeIdsAreKeptAndNeverShared) {
  EXPECT_EQ(*ffi::RegisterType("Given", 5, nullptr), 5);
  EXPECT_EQ(*ffi::RegisterType("Given", 0, nullptr), 5);
  EXPECT_FALSE(ffi::RegisterType("Other", 5, nullptr).ok());
  EXPECT_NE(*ffi::RegisterType("First", 0, nullptr), *ffi::RegisterType("Second", 0, nullptr));
}

XLA_FFI_DEFINE_HANDLER(
    kUseContext,
    [](Counted* data, binding::RunId run, int32_t device, binding::ThreadPool pool,
       binding::ScratchAllocator scratch) {
      EXPECT_NE(data, nullptr);
      EXPECT_EQ(run.run_id, 77);
      EXPECT_EQ(device, 3);
      EXPECT_EQ(reinterpret_cast<uintptr_t>(scratch.Allocate(100, 4096).value()) % 4096, 0);
      binding::CountDownPromise tasks(pool.num_threads());
      binding::Future done(tasks);
      pool.Schedule([tasks]() mutable { tasks.CountDown(); });
      return done;
    },
    binding::Ffi::Bind()
        .Ctx<binding::UserData<Counted>>()
        .Ctx<binding::RunId>()
        .Ctx<binding::DeviceOrdinal>()
        .Ctx<binding::ThreadPool>()
        .Ctx<binding::ScratchAllocator>());

TEST(CustomCall, ServesTheContext) {
  RegisterCounted();
  Counted counted;
  const runtime::UserData data = {{1, nullptr}, {Counted::id.type_id, &counted}};
  EXPECT_EQ(Call({.execute = kUseContext}, {}, {},
                 {.user_data = &data, .device_ordinal = 3, .run_id = 77}),
            absl::OkStatus());
  EXPECT_THAT(Message(Call({.execute = kUseContext})), HasSubstr("no user data"));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and members.
#define KEEL_SAME_OFFSET(Ours, ours, Theirs, theirs) \
  static_assert(offsetof(ffi::Ours, ours) == offsetof(XLA_FFI_##Theirs, theirs))
// NOLINTEND(bugprone-macro-parentheses)
static_assert(XLA_FFI_API_MAJOR == ffi::kMajorVersion);
static_assert(ffi::kCallFrameSize == XLA_FFI_CallFrame_STRUCT_SIZE);
KEEL_SAME_OFFSET(CallFrame, future, CallFrame, future);
KEEL_SAME_OFFSET(Tensor, dims, Buffer, dims);
KEEL_SAME_OFFSET(Dictionary, values, Attrs, attrs);
KEEL_SAME_OFFSET(MetadataRequest::Metadata, state_type_id, Metadata, state_type_id);
KEEL_SAME_OFFSET(CreateFailureArgs, code, Error_Create_Args, errc);
KEEL_SAME_OFFSET(RegisterHandlerArgs, stages, Handler_Register_Args, bundle);
KEEL_SAME_OFFSET(RegisterTypeArgs, info, Type_Register_Args, type_info);
KEEL_SAME_OFFSET(StateArgs, state, State_Set_Args, state);
KEEL_SAME_OFFSET(AllocateArgs, data, DeviceMemory_Allocate_Args, data);
KEEL_SAME_OFFSET(FreeArgs, data, DeviceMemory_Free_Args, data);
KEEL_SAME_OFFSET(ScheduleArgs, data, ThreadPool_Schedule_Args, data);
KEEL_SAME_OFFSET(FailFutureArgs, failure, Future_SetError_Args, error);
KEEL_SAME_OFFSET(Table, get_stream, Api, XLA_FFI_Stream_Get);
KEEL_SAME_OFFSET(Table, get_device_ordinal, Api, XLA_FFI_DeviceOrdinal_Get);

XLA_FFI_DEFINE_HANDLER(
    kUseStream, [](void*) { return binding::Error::Success(); },
    binding::Ffi::Bind().Ctx<binding::PlatformStream<void*>>());

TEST(CustomCall, AStreamIsAnError) {
  EXPECT_THAT(Message(Call({.execute = kUseStream})), HasSubstr("stream"));
}

XLA_FFI_Error* CallALaterEntry(XLA_FFI_CallFrame* frame) {
  if (frame->extension_start != nullptr) return kFail(frame);
  const auto* table = reinterpret_cast<const ffi::Table*>(frame->api);
  return reinterpret_cast<XLA_FFI_Error*>(table->later.back()(nullptr));
}

TEST(CustomCall, AnEntryOfALaterVersionIsAnError) {
  EXPECT_EQ(Call({.execute = CallALaterEntry}).code(), absl::StatusCode::kUnimplemented);
}

#if XLA_FFI_API_MINOR >= 6
KEEL_SAME_OFFSET(DescribeFailureArgs, code, Error_GetDetails_Args, errc);
KEEL_SAME_OFFSET(FindExtensionArgs, extension, InvokeContext_FindExtension_Args, extension);
KEEL_SAME_OFFSET(Table, get_coordinates, Api, XLA_FFI_LogicalDeviceInfo_Get);

struct Absent {
  using Type = int;
  using CExtension = XLA_FFI_Extension;
  static constexpr int64_t kExtensionType = 12345;
  static constexpr int kMajorVersion = 0;
  static constexpr int kMinorVersion = 1;
  static constexpr const char* kName = "Absent";
  static int Create(const XLA_FFI_Api* /*api*/, const CExtension* /*extension*/) { return 0; }
};

XLA_FFI_DEFINE_HANDLER(
    kUseExtension, [](int) { return binding::Error::Success(); },
    binding::Ffi::Bind().Ctx<binding::Extension<Absent>>());

TEST(CustomCall, AMissingExtensionIsNamed) {
  EXPECT_THAT(Message(Call({.execute = kUseExtension})), HasSubstr("Absent not found"));
}

XLA_FFI_DEFINE_HANDLER(
    kUseCoordinates,
    [](binding::LogicalDeviceInfo at, binding::Dictionary options) {
      EXPECT_THAT(
          (std::array{at.replica_id, at.partition_id, at.replica_count, at.partition_count}),
          ElementsAre(1, 2, 2, 3));
      EXPECT_EQ(options.size(), 0);
      return binding::Error::Success();
    },
    binding::Ffi::Bind().Ctx<binding::LogicalDeviceInfo>().Ctx<binding::CustomOptions>());

TEST(CustomCall, ServesTheCoordinatesAndNoOptions) {
  EXPECT_EQ(Call({.execute = kUseCoordinates}, {}, {},
                 {.device_index = 5, .replicas = 2, .partitions = 3}),
            absl::OkStatus());
}
#endif

std::thread worker;

XLA_FFI_DEFINE_HANDLER(
    kFailLater,
    [] {
      binding::Promise promise;
      binding::Future future(promise);
      worker =
          std::thread([promise]() mutable { promise.SetError(binding::Error::Internal("later")); });
      return future;
    },
    binding::Ffi::Bind());

TEST(CustomCall, WaitsForAFuture) {
  EXPECT_EQ(Call({.execute = kFailLater}), absl::InternalError("later"));
  worker.join();
}

XLA_FFI_DEFINE_HANDLER(
    kCopyTwoBytes,
    [](binding::AnyBuffer in, binding::Result<binding::AnyBuffer> out) {
      std::memcpy(out->untyped_data(), in.untyped_data(), 2);
      return binding::Error::Success();
    },
    binding::Ffi::Bind().Arg<binding::AnyBuffer>().Ret<binding::AnyBuffer>());

TEST(CustomCall, NarrowElementsArePacked) {
  std::vector<uint8_t> nibbles = {0x1, 0xe, 0x7};
  std::vector<uint8_t> pairs(6);
  EXPECT_EQ(Call({.execute = kCopyTwoBytes},
                 {.operands = {{ElementType::kI4, {3}}}, .results = {{ElementType::kU2, {6}}}},
                 {Bytes(nibbles), Bytes(pairs)}),
            absl::OkStatus());
  EXPECT_THAT(nibbles, ElementsAre(0x1, 0xe, 0x7));
  EXPECT_THAT(pairs, ElementsAre(1, 0, 2, 3, 3, 1));
}

}  // namespace
}  // namespace keel::library
