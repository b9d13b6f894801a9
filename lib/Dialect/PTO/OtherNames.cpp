//===- OtherNames.cpp - Names that are not those of our ops ---------------===//

#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringSwitch.h"

namespace tilewright::pto {
namespace {

/// Reads a form of `Op` that clients write under a name of its own.
template <typename Op>
ParseResult parseAs(OpAsmParser &parser, OperationState &state) {
  state.name = OperationName(Op::getOperationName(), parser.getContext());
  return Op::parse(parser, state);
}

/// Upstream groups the ops that it fuses. The region runs once, where it
/// stands.
ParseResult parseFusionRegion(OpAsmParser &parser, OperationState &state) {
  parser.getContext()->loadDialect<scf::SCFDialect>();
  state.name = OperationName(scf::ExecuteRegionOp::getOperationName(),
                             parser.getContext());
  return failure(parser.parseRegion(*state.addRegion()) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseOptionalColonTypeList(state.types));
}

ParseResult parseYield(OpAsmParser &parser, OperationState &state) {
  parser.getContext()->loadDialect<scf::SCFDialect>();
  state.name =
      OperationName(scf::YieldOp::getOperationName(), parser.getContext());
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  FunctionType type;
  return failure(
      parser.parseOperandList(operands, AsmParser::Delimiter::Paren) ||
      parser.parseColonType(type) ||
      parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(),
                             state.operands));
}

ParseResult refuseLowLevelOp(OpAsmParser &parser, OperationState &) {
  return parser.emitError(
      parser.getNameLoc(),
      "belongs to the VPTO and VMI back ends, which need the "
      "vendor's compiler and are not supported");
}

ParseResult refuseSelectWithCarry(OpAsmParser &parser, OperationState &) {
  return parser.emitError(parser.getNameLoc(),
                          "has no meaning in the ISA; use 'pto.tsel'");
}

/// The low-level instruction sets have hundreds of ops, in a few families.
bool isLowLevel(StringRef name) {
  static constexpr std::array kFamilies = {"v",
                                           "strict_vecscope",
                                           "mte_",
                                           "copy_",
                                           "dma_",
                                           "load_cbuf",
                                           "mad",
                                           "mem_bar",
                                           "set_loop",
                                           "set_mov_pad",
                                           "set_ctrl",
                                           "get_ctrl",
                                           "sprclr",
                                           "init_align",
                                           "tile_buf_addr",
                                           "tensor_view_addr",
                                           "pset_",
                                           "pge_",
                                           "plt_",
                                           "pand",
                                           "por",
                                           "pxor",
                                           "pnot",
                                           "psel",
                                           "ppack",
                                           "punpack",
                                           "pbitcast",
                                           "pintlv",
                                           "pdintlv",
                                           "pld",
                                           "pst",
                                           "simt_",
                                           "section.simt",
                                           "get_tid_",
                                           "get_laneid",
                                           "syncthreads",
                                           "shuffle_",
                                           "redux_",
                                           "atomic_"};
  return llvm::any_of(
      kFamilies, [&](StringRef family) { return name.starts_with(family); });
}

} // namespace

std::optional<Dialect::ParseOpHook>
PTODialect::getParseOperationHook(StringRef name) const {
  name.consume_front("pto.");
  if (isLowLevel(name))
    return ParseOpHook(refuseLowLevelOp);
  auto *parse =
      llvm::StringSwitch<ParseResult (*)(OpAsmParser &, OperationState &)>(name)
          .Cases({"tfillpad_expand", "tfillpad_inplace"}, parseAs<TFillPadOp>)
          .Cases({"tstore.fp", "tstore_fp"}, parseAs<TStoreOp>)
          .Case("fusion_region", parseFusionRegion)
          .Case("yield", parseYield)
          .Case("load", parseAs<LoadScalarOp>)
          .Case("store", parseAs<StoreScalarOp>)
          .Case("tmov.fp", parseAs<TMovOp>)
          .Case("tselc", refuseSelectWithCarry)
          .Default(nullptr);
  return parse ? std::optional<ParseOpHook>(*parse) : std::nullopt;
}

} // namespace tilewright::pto
