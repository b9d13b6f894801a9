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
    ["ND=nd", "DN=dn", "NZ=nz", "MxAZZ=mx_a_zz", "MxBNN=mx_b_nn",
     "MxAND=mx_a_nd"]>;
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

// The format gives each op's precision an attribute of its own. The last case is
// a later name for a division's high precision.
def PTO_Precision : PTO_Enum<"Precision",
    ["Default=default", "High=high_precision", "Compensated=diff_compensation"]>;
class PTO_PrecisionAttr<string op>
    : PTO_SpacedAttr<PTO_Precision, !tolower(op) # "_precision"> {
  let cppClassName = op # "PrecisionAttr";
  let storageClass = op # "PrecisionAttrStorage";
}
foreach op = ["Div", "Exp", "Fmod", "Log", "Pow", "Recip", "Rem", "Rsqrt", "Sqrt"] in
  def PTO_ # op # PrecisionAttr : PTO_PrecisionAttr<op>;

def PTO_CachePolicy : PTO_Enum<"CachePolicy", ["Default=default", "Bypass=l2_bypass"]>;
def PTO_CachePolicyAttr : PTO_AngledAttr<PTO_CachePolicy, "load_cache_policy">;

// How long a5's L2 cache is to keep what a transfer moves.
defvar KeptInL2 = ["NormalFirstVictim=normal_first_victim",
    "NormalLastVictim=normal_last_victim", "NormalPersistent=normal_persistent",
    "NotAllocClean=not_alloc_clean"];
def PTO_LoadHint : PTO_Enum<"LoadHint", !listconcat(KeptInL2,
    ["NotAllocKeep=not_alloc_keep", "NotAllocDrop=not_alloc_drop"])>;
def PTO_LoadHintAttr : PTO_AngledAttr<PTO_LoadHint, "load_l2_hint">;
def PTO_StoreHint : PTO_Enum<"StoreHint", KeptInL2>;
def PTO_StoreHintAttr : PTO_AngledAttr<PTO_StoreHint, "store_l2_hint">;

def PTO_Tf32Mode : PTO_Enum<"Tf32Mode", ["Even=round_even", "Away=round_away"]>;
def PTO_Tf32ModeAttr : PTO_SpacedAttr<PTO_Tf32Mode, "tf32_mode">;

def PTO_FenceScope : PTO_Enum<"FenceScope",
    ["LocalMemory=local_memory", "GM=gm", "All=all"]>;
def PTO_FenceScopeAttr : PTO_AngledAttr<PTO_FenceScope, "fence_scope">;

def PTO_NotifyKind : PTO_Enum<"NotifyKind", ["AtomicAdd=atomic_add", "Set=set"]>;
def PTO_NotifyKindAttr : PTO_SpacedAttr<PTO_NotifyKind, "notify_op">;

def PTO_WaitCondition : PTO_Enum<"WaitCondition",
    ["EQ=eq", "NE=ne", "GT=gt", "GE=ge", "LT=lt", "LE=le"]>;
def PTO_WaitConditionAttr : PTO_SpacedAttr<PTO_WaitCondition, "wait_cmp">;

def PTO_ReduceKind : PTO_Enum<"ReduceKind", ["Sum=sum", "Max=max", "Min=min"]>;
def PTO_ReduceKindAttr : PTO_SpacedAttr<PTO_ReduceKind, "reduce_op">;

def PTO_SyncAllMode : PTO_Enum<"SyncAllMode", ["Hard=hard", "Soft=soft"]>;
def PTO_SyncAllModeAttr : PTO_AngledAttr<PTO_SyncAllMode, "sync_all_mode">;

def PTO_SyncCores : PTO_Enum<"SyncCores",
    ["Vector=aiv_only", "Cube=aic_only", "Both=mix"]>;
def PTO_SyncCoresAttr : PTO_AngledAttr<PTO_SyncCores, "sync_core_type">;

def PTO_CmpMode : PTO_Enum<"CmpMode",
    ["EQ=eq", "NE=ne", "LT=lt", "LE=le", "GT=gt", "GE=ge"]>;
def PTO_CmpModeAttr : PTO_SpacedAttr<PTO_CmpMode, "cmp">;

// Read from the right, the ones are the elements taken out of each four.
def PTO_MaskPattern : PTO_Enum<"MaskPattern",
    ["P0101", "P1010", "P0001", "P0010", "P0100", "P1000", "P1111"]>;
def PTO_MaskPatternAttr : PTO_AngledAttr<PTO_MaskPattern, "mask_pattern">;

// Lets a product and its store overlap, through the accumulator's unit flag.
def PTO_Phase : PTO_Enum<"Phase",
    ["Unspecified=unspecified", "Partial=partial", "Final=final"]>;
class PTO_PhaseAttr<string name, string spelling>
    : PTO_SpacedAttr<PTO_Phase, spelling> {
  let cppClassName = name # "Attr";
  let storageClass = name # "AttrStorage";
}
def PTO_AccPhaseAttr : PTO_PhaseAttr<"AccPhase", "acc_phase">;
def PTO_StorePhaseAttr : PTO_PhaseAttr<"StorePhase", "st_phase">;

def PTO_ReluMode : PTO_Enum<"ReluMode", ["None=no_relu", "Normal=normal_relu"]>;
def PTO_ReluModeAttr : PTO_SpacedAttr<PTO_ReluMode, "relu_pre_mode">;

def PTO_AccToVecMode : PTO_Enum<"AccToVecMode",
    ["Vec0=single_mode_vec0", "Vec1=single_mode_vec1",
     "SplitM=dual_mode_split_m", "SplitN=dual_mode_split_n"]>;
def PTO_AccToVecModeAttr : PTO_AngledAttr<PTO_AccToVecMode, "acc_to_vec_mode">;

def PTO_InsertMode : PTO_Enum<"InsertMode", ["Split2=split2", "Split4=split4"]>;
def PTO_InsertModeAttr : PTO_AngledAttr<PTO_InsertMode, "tinsert_mode">;

def PTO_Coalesce : PTO_Enum<"Coalesce", ["Row=row", "Elem=elem"]>;
def PTO_CoalesceAttr : PTO_SpacedAttr<PTO_Coalesce, "coalesce">;

def PTO_GatherOob : PTO_Enum<"GatherOob",
    ["Undefined=undefined", "Clamp=clamp", "Wrap=wrap", "Zero=zero"]>;
def PTO_GatherOobAttr : PTO_SpacedAttr<PTO_GatherOob, "gather_oob">;

def PTO_ScatterOob : PTO_Enum<"ScatterOob",
    ["Undefined=undefined", "Clamp=clamp", "Wrap=wrap", "Skip=skip"]>;
def PTO_ScatterOobAttr : PTO_SpacedAttr<PTO_ScatterOob, "scatter_oob">;

def PTO_ScatterAtomic : PTO_Enum<"ScatterAtomic",
    ["None=none", "Add=add", "Max=max", "Min=min"]>;
def PTO_ScatterAtomicAttr : PTO_SpacedAttr<PTO_ScatterAtomic, "scatter_atomic_op">;

def PTO_ScatterConflict : PTO_Enum<"ScatterConflict",
    ["Last=last", "Default=default"]>;
def PTO_ScatterConflictAttr
    : PTO_SpacedAttr<PTO_ScatterConflict, "scatter_conflict">;

def PTO_QuantKind : PTO_Enum<"QuantKind",
    ["Int8Sym=INT8_SYM", "Int8Asym=INT8_ASYM", "MxFp8=MXFP8", "MxFp4=MXFP4_E2M1"]>;
def PTO_QuantKindAttr : PTO_SpacedAttr<PTO_QuantKind, "quant_type">;

def PTO_ScaleRule : PTO_Enum<"ScaleRule", ["OCP=ocp", "NV=nv"]>;
def PTO_ScaleRuleAttr : PTO_SpacedAttr<PTO_ScaleRule, "quant_scale_alg">;

def PTO_GroupAxis : PTO_Enum<"GroupAxis", ["Axis0=axis0", "Axis1=axis1"]>;
def PTO_GroupAxisAttr : PTO_SpacedAttr<PTO_GroupAxis, "mx_group_axis">;

def PTO_VecStoreMode : PTO_Enum<"VecStoreMode", ["ND=nd", "NZ=nz"]>;
def PTO_VecStoreModeAttr : PTO_SpacedAttr<PTO_VecStoreMode, "vec_store_mode">;

def PTO_PrintFormat : PTO_Enum<"PrintFormat",
    ["Width8Precision4=width8_precision4", "Width8Precision2=width8_precision2",
     "Width10Precision6=width10_precision6"]>;
def PTO_PrintFormatAttr : PTO_SpacedAttr<PTO_PrintFormat, "print_format">;

def PTO_PushLayout : PTO_Enum<"PushLayout", ["ND=nz2nd", "DN=nz2dn", "NZ=nz2nz"]>;
def PTO_PushQuant : PTO_Enum<"PushQuant",
    ["None=no_convert", "F32ToF16=f32_f16", "F32ToBF16=f32_bf16",
     "I32ToI8Scalar=req8_scalar", "I32ToI8Vector=req8_vec",
     "I32ToF16Scalar=deqf16_scalar", "I32ToF16Vector=deqf16_vec",
     "I32ToBF16Scalar=qs322bf16_pre_scalar", "I32ToBF16Vector=qs322bf16_pre_vec",
     "F32ToI8Scalar=qf322b8_pre_scalar", "F32ToI8Vector=qf322b8_pre_vec",
     "F32ToF16Scalar=qf322f16_pre_scalar", "F32ToBF16Scalar=qf322bf16_pre_scalar",
     "F32ToHiF8Scalar=qf322hif8_pre_scalar", "F32ToF8Scalar=qf322fp8_pre_scalar"]>;

def PTO_PushEpilogueAttr : AttrDef<PTO_Dialect, "PushEpilogue"> {
  let mnemonic = "acc_push_epilogue";
  let summary = "What a FIFO does to each accumulator on its way out";
  let parameters = (ins EnumParameter<PTO_PushLayout>:$layout,
                        EnumParameter<PTO_PushQuant>:$quant,
                        EnumParameter<PTO_ReluMode>:$relu);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    /// Whether it scales by what `set_quant_scalar` gave, or `set_quant_vector`.
    bool scalesByScalar() const {
      return stringifyEnum(getQuant()).ends_with("_scalar");
    }
    bool scalesByVector() const {
      return stringifyEnum(getQuant()).ends_with("_vec");
    }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_PTOATTRS_TD
