#include "partition/partition.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "ir/builder.h"
#include "ir/op_def.h"
#include "ir/verifier.h"

namespace keel::partition {
namespace {

using ir::IntRows;
using ir::Ints;
using ir::OpKind;
using ir::Value;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

using MeshPointer = std::shared_ptr<const ir::Mesh>;

MeshPointer MeshOf(const Ints& sizes, std::vector<int64_t> device_ids = {}) {
  ir::Mesh mesh = {{}, std::move(device_ids)};
  for (const int64_t size : sizes) {
    mesh.axes.push_back({std::string(1, static_cast<char>('x' + mesh.axes.size())), size});
  }
  return std::make_shared<const ir::Mesh>(std::move(mesh));
}

// Each row lists the mesh axes of one dimension.
ir::Sharding On(const MeshPointer& mesh, const IntRows& dims) {
  ir::Sharding sharding = {mesh};
  for (const Ints& axes : dims) {
    ir::DimSharding& dim = sharding.dims.emplace_back();
    for (const int64_t axis : axes) {
      dim.axes.push_back({static_cast<int>(axis), 1, mesh->axes[axis].size});
    }
  }
  return sharding;
}

ir::Type F32(Ints dims) { return {ir::ElementType::kF32, std::move(dims)}; }

class PartitionTest : public ::testing::Test {
 protected:
  Value* Parameter(Ints dims, std::optional<ir::Sharding> sharding = {}) {
    module_.parameters.push_back({.sharding = std::move(sharding)});
    return module_.body.AddArgument(F32(std::move(dims)));
  }

  void Result(Value* value, std::optional<ir::Sharding> sharding = {}) {
    module_.body.results.push_back(value);
    module_.results.push_back({.sharding = std::move(sharding)});
  }

  Value* Matmul(Value* x, Value* y) {
    return builder_.AddOne(OpKind::kDotGeneral, {x, y}, F32({x->type.dims[0], y->type.dims[1]}),
                           {{ir::attr::kLhsBatchingDimensions, Ints{}},
                            {ir::attr::kRhsBatchingDimensions, Ints{}},
                            {ir::attr::kLhsContractingDimensions, Ints{1}},
                            {ir::attr::kRhsContractingDimensions, Ints{0}}});
  }

  void AllGather(IntRows groups, int64_t channel, int64_t global_ids, int64_t members) {
    Result(builder_.AddOne(OpKind::kAllGather, {Parameter({1})}, F32({members}),
                           {{ir::attr::kAllGatherDim, int64_t{0}},
                            {ir::attr::kChannelId, channel},
                            {ir::attr::kReplicaGroups, std::move(groups)},
                            {ir::attr::kUseGlobalDeviceIds, global_ids}}));
  }

  void Permute(IntRows pairs, int64_t channel) {
    Result(builder_.AddOne(
        OpKind::kCollectivePermute, {Parameter({1})}, F32({1}),
        {{ir::attr::kChannelId, channel}, {ir::attr::kSourceTargetPairs, std::move(pairs)}}));
  }

  // Doubles each shard.
  Value* Manual(Value* x, const ir::Sharding& sharding, Ints axes, Ints shard) {
    std::vector<ir::Block> body(1);
    Value* own = body[0].AddArgument(F32(std::move(shard)));
    body[0].results = {ir::Builder(body[0]).Binary(OpKind::kAdd, own, own)};
    const std::vector<ir::Sharding> shardings = {sharding};
    return builder_.Add(OpKind::kManualComputation, {x}, {&x->type, 1},
                        {{ir::attr::kInShardings, shardings},
                         {ir::attr::kOutShardings, shardings},
                         {ir::attr::kManualAxes, std::move(axes)}},
                        std::move(body))[0];
  }

  // Returns the error's message, or nothing. The module is empty afterwards.
  std::string Run(int partitions, int replicas = 1) {
    EXPECT_EQ(ir::Verify(module_), absl::OkStatus());
    absl::StatusOr<Partitioned> result =
        Partition(std::exchange(module_, {}),
                  {.replicas = replicas, .partitions = partitions, .may_shard_result = {true}});
    if (!result.ok()) return std::string(result.status().message());
    out_ = *std::move(result);
    EXPECT_EQ(ir::Verify(out_.module), absl::OkStatus());
    return "";
  }

  std::map<std::string, int> Collectives() const {
    std::map<std::string, int> counts;
    ir::ForEachOp(out_.module.body, [&](const ir::Op& op) {
      if (ir::IsCollective(op.kind)) ++counts[ir::DefOf(op.kind).name];
    });
    return counts;
  }

  const IntRows& Rows(int result, ir::Key<ir::IntRows> name = ir::attr::kReplicaGroups) const {
    return out_.module.body.results[result]->op->Get(name);
  }

  ir::Module module_;
  ir::Builder builder_{module_.body};
  Partitioned out_;
};

TEST_F(PartitionTest, OneDeviceKeepsOnlyTheArithmetic) {
  const ir::Sharding sharding = On(MeshOf({1}), {{0}});
  Value* x = Parameter({4}, sharding);
  x = builder_.AddOne(OpKind::kShardingConstraint, {x}, x->type,
                      {{ir::attr::kSharding, std::vector{sharding}}});
  Result(Manual(x, sharding, {0}, {4}));
  AllGather({{0}}, 1, 1, 1);
  ASSERT_EQ(Run(1), "");
  ASSERT_EQ(out_.module.body.ops.size(), 1);
  EXPECT_EQ(out_.module.body.ops[0]->kind, OpKind::kAdd);
  EXPECT_EQ(out_.results[0], ir::Tiling());
}

TEST_F(PartitionTest, ManualComputationNeedsNoCollectiveWhereShardingsAgree) {
  const ir::Sharding sharding = On(MeshOf({2, 2}, {3, 1, 0, 2}), {{1}});
  Result(Manual(Parameter({8}, sharding), sharding, {0, 1}, {4}));
  ASSERT_EQ(Run(4), "");
  EXPECT_THAT(Collectives(), IsEmpty());
  EXPECT_EQ(out_.results[0], (ir::Tiling{{2}, 2, 1, {3, 0, 1, 2}}));
}

TEST_F(PartitionTest, GroupsOfEveryModeBecomeDeviceIndexes) {
  AllGather({{1, 0}}, 0, 0, 2);
  AllGather({{1, 0}}, 1, 0, 6);
  AllGather({{5, 0, 1}, {2, 3, 4}}, 1, 1, 3);
  AllGather({}, 0, 0, 2);
  Permute({{0, 1}}, 0);
  Permute({{2, 0}}, 1);
  ASSERT_EQ(Run(/*partitions=*/3, /*replicas=*/2), "");
  EXPECT_EQ(Rows(0), (IntRows{{3, 0}, {4, 1}, {5, 2}}));
  EXPECT_EQ(Rows(1), (IntRows{{3, 0, 4, 1, 5, 2}}));
  EXPECT_EQ(Rows(2), (IntRows{{5, 0, 1}, {2, 3, 4}}));
  EXPECT_EQ(Rows(3), (IntRows{{0, 3}, {1, 4}, {2, 5}}));
  EXPECT_EQ(Rows(4, ir::attr::kSourceTargetPairs), (IntRows{{0, 3}, {1, 4}, {2, 5}}));
  EXPECT_EQ(Rows(5, ir::attr::kSourceTargetPairs), (IntRows{{2, 0}, {5, 3}}));
}

TEST_F(PartitionTest, InvalidGroupsAreErrors) {
  const std::vector<std::pair<IntRows, const char*>> cases = {
      {{{0, 1}, {2, 4}}, "names device 4, but the program is compiled for 4 devices"},
      {{{0, 1}, {-2, 3}}, "names device -2"},
      {{{0, 1}, {1, 2}}, "names device 1 twice"},
      {{{0, 1}}, "device 2 is in none"},
      {{{0, 1, 2}, {3, -1, -1}}, "must have one size"},
      {{{0, 1, 2, 3}}, "groups of 4 cannot turn f32[1] into f32[2]"}};
  for (const auto& [groups, message] : cases) {
    AllGather(groups, 1, 1, 2);
    EXPECT_THAT(Run(4), HasSubstr(message));
  }
  Permute({{0, 1}, {2, 1}}, 1);
  EXPECT_THAT(Run(4), HasSubstr("partition 1 twice as a target"));
}

TEST_F(PartitionTest, InvalidShardingsAreErrors) {
  const MeshPointer mesh = MeshOf({4});
  const std::vector<std::pair<ir::Sharding, const char*>> cases = {
      {On(MeshOf({2}), {{0}, {}}), "shape [2] does not match the 4 partitions"},
      {On(MeshOf({-2, -2}), {{}, {}}), "shape [-2,-2] does not match"},
      {On(MeshOf({4}, {0, 1, 1, 2}), {{0}, {}}), "each of the 4 partitions once"},
      {{MeshOf({}, {4})}, "must name one of the 4 partitions"},
      {On(mesh, {{0}}), "1 dimensions is given for a tensor of 2"},
      {On(mesh, {{0}, {0}}), "\"x\" more than once"},
      {{mesh, {{{{1, 1, 4}}}, {}}}, "names axis 1 of a mesh with 1 axes"},
      {{mesh, {{{{0, 2, 4}}}, {}}}, "does not divide its axis of size 4"}};
  for (const auto& [sharding, message] : cases) {
    Result(Parameter({8, 8}, sharding));
    EXPECT_THAT(Run(4), HasSubstr(message));
  }
}

TEST_F(PartitionTest, InvalidManualComputationsAreErrors) {
  const ir::Sharding sharding = On(MeshOf({2, 2}), {{0, 1}});
  Result(Manual(Parameter({8}), sharding, {0, 1}, {4}));
  EXPECT_THAT(Run(4), HasSubstr("shards of f32[4] make f32[16], not f32[8]"));
  Result(Manual(Parameter({8}), sharding, {1}, {4}));
  EXPECT_THAT(Run(4), HasSubstr("manual axes must come before the others"));
  Result(Manual(Parameter({8}), sharding, {2}, {4}));
  EXPECT_THAT(Run(4), HasSubstr("no axis 2"));
  Result(Manual(Parameter({8}), sharding, {0, 1}, {2}));
  EXPECT_THAT(Run(1), HasSubstr("compiled for 1 partition"));
}

TEST_F(PartitionTest, EachReshardingTakesOneCollective) {
  const MeshPointer mesh = MeshOf({2, 2});
  const ir::Sharding rows = On(mesh, {{0}, {}});
  const std::vector<std::pair<ir::Sharding, const char*>> cases = {
      {On(mesh, {{}, {}}), "all_gather"},
      {On(mesh, {{}, {0}}), "all_to_all"},
      {On(mesh, {{1}, {}}), "collective_permute"},
      {On(mesh, {{1, 0}, {}}), "collective_permute"},
      {On(MeshOf({4}, {2, 0, 3, 1}), {{0}, {}}), "collective_permute"}};
  for (const auto& [target, collective] : cases) {
    Result(Parameter({8, 8}, rows), target);
    ASSERT_EQ(Run(4), "");
    EXPECT_THAT(Collectives(), ElementsAre(Pair(collective, 1)));
  }
}

TEST_F(PartitionTest, ContractionsShareAnAllReduceOrScatter) {
  const MeshPointer mesh = MeshOf({4});
  Value* x = Parameter({8, 1024}, On(mesh, {{}, {0}}));
  Value* y = Parameter({1024, 8}, On(mesh, {{0}, {}}));
  Result(builder_.Transpose(Matmul(x, y), {1, 0}));
  Result(Matmul(x, y));
  Result(Matmul(x, y), On(mesh, {{0}, {}}));
  ASSERT_EQ(Run(4), "");
  EXPECT_THAT(Collectives(), ElementsAre(Pair("all_reduce", 1), Pair("reduce_scatter", 1)));
}

TEST_F(PartitionTest, ShardsOfAnUnevenParameterAreRoundedUp) {
  const ir::Sharding sharding = On(MeshOf({4}), {{0}});
  Result(builder_.Unary(OpKind::kNegate, Parameter({10}, sharding)), sharding);
  ASSERT_EQ(Run(4), "");
  EXPECT_EQ(out_.module.body.results[0]->type, F32({3}));
  EXPECT_THAT(Collectives(), IsEmpty());
}

TEST_F(PartitionTest, ALongChainOnHugeTensorsTakesItsShardingFromItsEnd) {
  constexpr int64_t kSize = int64_t{1} << 50;
  Value* x = builder_.Iota(F32({kSize}), 0);
  for (int i = 0; i < 20'000; ++i) x = builder_.Unary(OpKind::kNegate, x);
  Result(x, On(MeshOf({1024}), {{0}}));
  ASSERT_EQ(Run(1024), "");
  EXPECT_THAT(Collectives(), IsEmpty());
  for (const auto& op : out_.module.body.ops) ASSERT_LE(op->type().elements(), kSize / 1024);
}

}  // namespace
}  // namespace keel::partition
