//===- OpBase.td - How a tile op is described -----------------------------===//
//
// An op is described once. The constraint on each tile operand also says what
// the op does to it, and the op's access list is generated from that.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_OPBASE_TD
#define TILEWRIGHT_DIALECT_PTO_OPBASE_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "tilewright/Dialect/PTO/PTOAttrs.td"
include "tilewright/Dialect/PTO/PTOInterfaces.td"
include "tilewright/Dialect/PTO/PTOTypes.td"
include "tilewright/Dialect/PTO/Scratch.td"

class PTO_Op<string mnemonic, list<Trait> traits = []>
    : Op<PTO_Dialect, mnemonic, traits>;

// Orders other ops and computes nothing, so sequential execution skips it.
def OnlyOrders : NativeOpTrait<"OnlyOrders"> {
  let cppNamespace = "::tilewright::pto";
}

def PTO_Scalar : AnyTypeOf<[AnyInteger, AnyFloat, Index], "scalar">;

def PTO_AnyView : AnyTypeOf<[PTO_TensorView, PTO_PartitionView], "view">;

// `call` is a call of an `AccessList` method, where `$_` is the operand.
class Effect<string call> { string effect = call; }
class Tile<string call> : Type<PTO_TileBuf.predicate, "tile">, Effect<call>;
class OptionalTile<string call> : Optional<PTO_TileBuf>, Effect<call>;

// A region is one of these, or any expression over the `AccessList` named `a`.
defvar OwnValid = "a.valid(a.operand($_))";
defvar DstValid = "a.valid(getDst())";
defvar Whole = "a.whole(a.operand($_))";

// The data decide which elements.
defvar Somewhere = "Region2D{}";

class Reads<string region> : Tile<"read($_, " # region # ")">;
class ReadsInPlace<string region> : Tile<"readInPlace($_, " # region # ")">;
class Writes<string region> : Tile<"write($_, " # region # ")">;
class OptionalReads<string region> : OptionalTile<"read($_, " # region # ")">;
class OptionalWrites<string region> : OptionalTile<"write($_, " # region # ")">;
def Src : Reads<DstValid>;
def InPlaceSrc : ReadsInPlace<DstValid>;
def PerRow : Reads<"{a.rows(getDst()), a.one()}">;
def Dst : Writes<OwnValid>;
def Scratch : OptionalTile<"scratch($_)">;
// a5 ignores it.
def A3Scratch : OptionalTile<"scratchOnA3($_)">;
// Scratch that the compiler supplies if it is omitted. `type` is an expression
// for a tile that is large enough, which is null if this form needs none.
class Need<string type> { string needed = type; }
class NeededScratch<string type> : OptionalTile<"scratch($_)">, Need<type>;
class NeededOnA3<string type>
    : OptionalTile<"scratchOnA3($_)">, Need<"isA3(*this) ? " # type # " : nullptr">;

// What a `Need` among `args` adds to an op.
class Needs<dag args> {
  list<int> positions =
      !filter(i, !range(!size(args)), !initialized(!getdagarg<Need>(args, i)));
  list<Trait> traits = !if(!empty(positions), [],
      [DeclareOpInterfaceMethods<ScratchOpInterface>]);
  string definitions = !interleave(!foreach(i, positions,
      "TileBufType $cppClass::getNeededScratch() { return " #
      !getdagarg<Need>(args, i).needed # "; }"), "");
}

// An op with tile operands. Operands must come before attributes in `args`.
// `pipe` is an expression for its `Pipe`, or for its `Routine`.
class PTO_AccessOp<string mnemonic, string pipe, dag args,
                   list<Trait> traits = []>
    : PTO_Op<mnemonic, !listconcat(traits, Needs<args>.traits, [
        DeclareOpInterfaceMethods<AccessOpInterface>,
        DeclareOpInterfaceMethods<PipeOpInterface,
                                  ["getLastPipe", "getLibraryFlags"]>,
        DeclareOpInterfaceMethods<TargetOpInterface,
            ["getGuards", "legalize", "toleratesOverlap"]>])> {
  let arguments = args;
  let hasVerifier = 1;
  // A family's further members.
  code declarations = "";
  code definitions = "";
  string routine = pipe;
  // Further calls of `a`'s methods.
  code moreAccesses = "";
  // The bodies of `verify` and `verifyForTarget`.
  code checks = "return ::mlir::success();";
  code targetChecks = "return ::mlir::success();";
  // The bodies of `getGuards`, `legalize` and `toleratesOverlap`, whose
  // parameters are `guards`, `rewriter` and `source`.
  code guards = "";
  code legalization = "";
  code tolerance = "return false;";
  // Its attributes that version 1 of the bytecode lacks. All must be optional.
  list<string> addedAttributes = [];
  let useCustomPropertiesEncoding = !not(!empty(addedAttributes));
  defvar encoding = !if(!empty(addedAttributes), "", [{
    ::llvm::LogicalResult $cppClass::readProperties(
        ::mlir::DialectBytecodeReader &reader, ::mlir::OperationState &state) {
      return readAttributes(reader, state, {"}] # !interleave(addedAttributes, "\", \"") # [{"});
    }
    void $cppClass::writeProperties(::mlir::DialectBytecodeWriter &writer) {
      writeAttributes(writer, *this);
    }
  }]);

  defvar effects = !foreach(i,
      !filter(i, !range(!size(args)), !initialized(!getdagarg<Effect>(args, i))),
      "a." # !subst("$_", "getODSOperandIndexAndLength(" # i # ")",
                    !getdagarg<Effect>(args, i).effect) # ";");
  let extraClassDeclaration = declarations;
  let extraClassDefinition = Needs<args>.definitions # definitions # encoding # [{
    void $cppClass::getAccesses(::llvm::SmallVectorImpl<Access> &accesses) {
      AccessList a(*this, accesses);
      }] # !interleave(effects, "\n") # moreAccesses # [{
    }
    Pipe $cppClass::getPipe() { return Routine(}] # routine # [{).first; }
    Pipe $cppClass::getLastPipe() { return Routine(}] # routine # [{).last; }
    ::llvm::SmallVector<Flag, 2> $cppClass::getLibraryFlags() {
      return Routine(}] # routine # [{).flags;
    }
    ::llvm::LogicalResult $cppClass::verifyForTarget() { }] # targetChecks # [{ }
    void $cppClass::getGuards(::llvm::SmallVectorImpl<Guard> &guards) {
      }] # guards # [{
    }
    void $cppClass::legalize(::mlir::RewriterBase &rewriter) { }] # legalization # [{ }
    bool $cppClass::toleratesOverlap(::mlir::Value source) { }] # tolerance # [{ }
    ::llvm::LogicalResult $cppClass::verify() {
      if (::mlir::failed(verifyNoUnknownAttributes(*this)))
        return ::mlir::failure();
      }] # checks # [{
    }
  }];
}

// Written `pto.op ins(operands : types) outs(dst : type) {attributes}`. One
// parser serves them all.
class PTO_TileOp<string mnemonic, string pipe, dag args, list<Trait> traits = []>
    : PTO_AccessOp<mnemonic, pipe, args, traits> {
  // Whether attributes are printed inside `ins(...)`.
  bit attributesInside = false;
  // How many operands are in `ins(...)`, if `outs(...)` has several.
  string numIns = "std::nullopt";
  let extraClassDeclaration = declarations # [{
    static ::mlir::ParseResult parse(::mlir::OpAsmParser &parser,
                                     ::mlir::OperationState &state) {
      return parseInsOuts(parser, state, }] # numIns # [{);
    }
    void print(::mlir::OpAsmPrinter &printer) {
      printInsOuts(printer, *this, }] # !if(attributesInside, "true", "false") #
                   ", " # numIns # [{);
    }
  }];
}

// A tile op whose forms need a parser and a printer of their own: the functions
// `parse<name>` and `print<name>`.
class PTO_FormsOp<string mnemonic, string name, string pipe, dag args,
                  list<Trait> traits = []>
    : PTO_AccessOp<mnemonic, pipe, args, traits> {
  string parser = "parse" # name;
  let hasCustomAssemblyFormat = 1;
  let definitions = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return }] # parser # [{(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) {
      print}] # name # [{(printer, *this);
    }
  }];
}

// The element types that each target's library takes, as `Kinds`.
class Takes<string a3, string a5 = a3> { string kinds = a3 # ", " # a5; }
def Basic : Takes<"kBasic", "kNumbers">;
def Reals : Takes<"kReals">;
def Integers : Takes<"kI8 | kI16 | kI32", "kIntegers">;
def AnyNumber : Takes<"kNarrowNumbers", "kNumbers">;

#endif // TILEWRIGHT_DIALECT_PTO_OPBASE_TD
