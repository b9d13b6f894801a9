//===- PTOAttrs.td - Enumerations and their attributes --------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PTOATTRS_TD
#define TILEWRIGHT_DIALECT_PTO_PTOATTRS_TD

include "mlir/IR/EnumAttr.td"
include "tilewright/Dialect/PTO/PTODialect.td"

// The C++ name of a case is its spelling, or what stands before a `=`.
class PTO_Case<string text, int value, int split = !find(text, "=")>
    : I32EnumCase<!if(!lt(split, 0), text, !substr(text, 0, split)), value,
                  !substr(text, !add(split, 1))>;

class PTO_Enum<string name, list<string> cases>
    : I32Enum<name, name,
              !foreach(i, !range(cases), PTO_Case<cases[i], i>)> {
  let cppNamespace = "::tilewright::pto";
}

// Written `#pto.name<case>`.
class PTO_AngledAttr<EnumInfo info, string name>
    : EnumAttr<PTO_Dialect, info, name> {
  let assemblyFormat = "`<` $value `>`";
}

// Written `#pto<name case>`.
class PTO_SpacedAttr<EnumInfo info, string name>
    : EnumAttr<PTO_Dialect, info, name>;

// The on-chip cases are numbered as `hw::Space` is.
def PTO_AddressSpace : PTO_Enum<"AddressSpace",
    ["Vec=vec", "Mat=mat", "Left=left", "Right=right", "Acc=acc", "Bias=bias",
     "Scaling=scaling", "GM=gm"]>;
def PTO_AddressSpaceAttr : PTO_AngledAttr<PTO_AddressSpace, "address_space">;

def PTO_BlockLayout : PTO_Enum<"BlockLayout",
    ["RowMajor=row_major", "ColMajor=col_major"]>;
def PTO_BoxLayout : PTO_Enum<"BoxLayout",
    ["None=none_box", "RowMajor=row_major", "ColMajor=col_major"]>;

def PTO_ViewLayout : PTO_Enum<"ViewLayout",
    ["ND=nd", "DN=dn", "NZ=nz", "MxAZZ=mx_a_zz", "MxBNN=mx_b_nn"]>;
def PTO_ViewLayoutAttr : PTO_AngledAttr<PTO_ViewLayout, "layout">;

def PTO_KernelKind : PTO_Enum<"KernelKind", ["Cube=cube", "Vector=vector"]>;
def PTO_KernelKindAttr : PTO_AngledAttr<PTO_KernelKind, "kernel_kind">;

def PTO_Pipe : PTO_Enum<"Pipe",
    ["S=PIPE_S", "V=PIPE_V", "M=PIPE_M", "MTE1=PIPE_MTE1", "MTE2=PIPE_MTE2",
     "MTE3=PIPE_MTE3", "FIX=PIPE_FIX", "All=PIPE_ALL"]>;
def PTO_PipeAttr : PTO_AngledAttr<PTO_Pipe, "pipe">;

def PTO_Event : PTO_Enum<"Event", !foreach(i, !range(8), "Id" # i # "=EVENT_ID" # i)>;
def PTO_EventAttr : PTO_AngledAttr<PTO_Event, "event">;

// A pipe, named by what it does. The format has two spellings of the attribute.
def PTO_Work : PTO_Enum<"Work",
    ["Load=TLOAD", "StoreAcc=TSTORE_ACC", "StoreVec=TSTORE_VEC",
     "MatToLeft=TMOV_M2L", "MatToScaling=TMOV_M2S", "MatToBias=TMOV_M2B",
     "MatToVec=TMOV_M2V", "VecToMat=TMOV_V2M", "Matmul=TMATMUL", "Vector=TVEC",
     "VectorWait=TVECWAIT_EVENT"]>;
class PTO_WorkAttr<string name, string spelling>
    : PTO_AngledAttr<PTO_Work, spelling> {
  let cppClassName = name # "Attr";
  let storageClass = name # "AttrStorage";
}
def PTO_SyncOpTypeAttr : PTO_WorkAttr<"SyncOpType", "sync_op_type">;
def PTO_PipeEventTypeAttr : PTO_WorkAttr<"PipeEventType", "pipe_event_type">;
def PTO_AnyWorkAttr : AnyAttrOf<[PTO_SyncOpTypeAttr, PTO_PipeEventTypeAttr]>;

def PTO_RoundMode : PTO_Enum<"RoundMode",
    ["None=NONE", "Rint=RINT", "Round=ROUND", "Floor=FLOOR", "Ceil=CEIL",
     "Trunc=TRUNC", "Odd=ODD", "CastRint=CAST_RINT"]>;
def PTO_RoundModeAttr : PTO_SpacedAttr<PTO_RoundMode, "round_mode">;

def PTO_SaturationMode : PTO_Enum<"SaturationMode", ["On=ON", "Off=OFF"]>;
def PTO_SaturationModeAttr
    : PTO_SpacedAttr<PTO_SaturationMode, "saturation_mode">;

def PTO_AtomicType : PTO_Enum<"AtomicType",
    ["None=atomic_none", "Add=atomic_add"]>;
def PTO_AtomicTypeAttr : PTO_SpacedAttr<PTO_AtomicType, "atomic_type">;

// The format gives each op's precision an attribute of its own.
def PTO_Precision : PTO_Enum<"Precision",
    ["Default=default", "High=high_precision"]>;
class PTO_PrecisionAttr<string op>
    : PTO_SpacedAttr<PTO_Precision, !tolower(op) # "_precision"> {
  let cppClassName = op # "PrecisionAttr";
  let storageClass = op # "PrecisionAttrStorage";
}
foreach op = ["Div", "Exp", "Log", "Recip", "Rsqrt", "Sqrt"] in
  def PTO_ # op # PrecisionAttr : PTO_PrecisionAttr<op>;

def PTO_FenceScope : PTO_Enum<"FenceScope",
    ["LocalMemory=local_memory", "GM=gm", "All=all"]>;
def PTO_FenceScopeAttr : PTO_AngledAttr<PTO_FenceScope, "fence_scope">;

def PTO_NotifyKind : PTO_Enum<"NotifyKind", ["AtomicAdd=atomic_add", "Set=set"]>;
def PTO_NotifyKindAttr : PTO_SpacedAttr<PTO_NotifyKind, "notify_op">;

def PTO_WaitCondition : PTO_Enum<"WaitCondition",
    ["EQ=eq", "NE=ne", "GT=gt", "GE=ge", "LT=lt", "LE=le"]>;
def PTO_WaitConditionAttr : PTO_SpacedAttr<PTO_WaitCondition, "wait_cmp">;

#endif // TILEWRIGHT_DIALECT_PTO_PTOATTRS_TD
