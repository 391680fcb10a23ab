// Builds the IR from a document, inlining calls and flattening tuples on the way.
#pragma once

#include <span>
#include <vector>

#include "import/convert/calls.h"
#include "import/convert/context.h"
#include "ir/builder.h"
#include "ir/op_def.h"

namespace keel::import {

class Converter;
struct Activation;

// One op of the document while it is converted. Its tuples are flattened.
struct Site {
  syntax::AttributeId Find(std::string_view name) const { return document.Find(op, name); }
  template <typename T>
  const T& Get(std::string_view name) const {
    return document.Get<T>(Find(name), name);
  }
  int64_t Int(std::string_view name) const { return document.Int(Find(name), name); }
  // Refuses other counts.
  void Expect(size_t operand_count, size_t result_count, size_t region_count = 0) const;

  Converter& converter;
  Context& context;
  syntax::Document& document;
  Activation& activation;
  const syntax::Operation& op;
  ir::Builder& builder;
  ir::Location location;
  ir::Values operands;
  Types types;  // Of the results.
};

// Adds the IR for an op and returns its results. Only the types of the results are checked at once:
// the rest is left to the verifier, so a lowering must not trust shapes or dimension numbers.
using Lowering = ir::Values (*)(Site&);

class Converter {
 public:
  explicit Converter(Context& context)
      : context_(context), meanings_(context.document.names.size()) {}

  // A refusal names the op that caused it and its source line.
  ir::Block ConvertEntry(const syntax::Operation& function);

  // An isolated region gets its own copies of the constants that it uses from outside.
  ir::Block ConvertRegion(Site& site, size_t index, bool isolated);
  // These add the ops of a region or a function where `builder` is, and return its results.
  ir::Values InlineRegion(Site& site, size_t index, ir::ValueSpan arguments);
  ir::Values InlineCallee(Site& site, ir::Builder& builder, ir::ValueSpan arguments);

 private:
  struct Meaning {
    Lowering lower = nullptr;
    const ir::OpDef* def = nullptr;
    bool picks_member = false;  // Then its operands are only the tensors of that member.
  };

  const Meaning& MeaningOf(const syntax::Operation& op);
  ir::Block ConvertBlock(const syntax::Region& region, Activation& activation);
  ir::Values ConvertBody(const syntax::Region& region, ir::ValueSpan arguments,
                         Activation& activation, ir::Builder& builder);
  void Count(const syntax::Region& region);
  void ConvertOp(const syntax::Operation& op, Activation& activation, ir::Builder& builder);
  ir::Values Operands(const syntax::Operation& op, const Activation& activation,
                      ir::Builder& builder);
  ir::Values PickedMember(const Site& site);
  void Use(ir::ValueSpan leaves, int isolation, ir::Builder& builder, ir::Values& operands);
  void Bind(Activation& activation, syntax::ValueId id, syntax::TypeId type, ir::ValueSpan& values);
  ir::Values ConstrainBoundary(const syntax::Operation& function, std::string_view attributes,
                               ir::ValueSpan values, ir::Builder& builder);

  Context& context_;
  std::vector<Meaning> meanings_;  // For each of the document's op names, once it is used.
  int isolation_ = 0;              // The isolated regions round the op at hand.
  InlinedCalls* calls_ = nullptr;  // Of the innermost block.
  InlinedSize whole_size_;
  int64_t converted_values_ = 0;
  // The innermost op that is being converted.
  const syntax::Operation* current_op_ = nullptr;
  ir::Location current_location_;
};

// The type that an operand was declared with.
syntax::TypeId DeclaredType(const Site& site, size_t operand);

}  // namespace keel::import
