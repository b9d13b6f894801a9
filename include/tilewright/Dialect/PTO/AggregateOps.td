//===- AggregateOps.td - Structs and event ids on the stack ---------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_AGGREGATEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_AGGREGATEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

def DeclareStructOp : PTO_Op<"declare_struct"> {
  let summary = "A struct on the stack, which cannot leave its scope";
  let results = (outs PTO_Struct:$result);
  let assemblyFormat = "attr-dict `->` qualified(type($result))";
}

def StructGetOp : PTO_Op<"struct_get"> {
  let summary = "Reads the scalar at the end of a path of field numbers";
  let arguments = (ins PTO_Struct:$aggregate, DenseI64ArrayAttr:$path);
  let results = (outs AnyType:$value);
  let assemblyFormat = [{
    $aggregate `` $path attr-dict `:` qualified(type($aggregate)) `->` type($value)
  }];
  let hasVerifier = 1;
}

def StructSetOp : PTO_Op<"struct_set"> {
  let summary = "Writes the scalar at the end of a path of field numbers";
  let arguments = (ins PTO_Struct:$aggregate, AnyType:$value, DenseI64ArrayAttr:$path);
  let assemblyFormat = [{
    $aggregate `` $path `,` $value attr-dict
    `:` qualified(type($aggregate)) `,` type($value)
  }];
  let hasVerifier = 1;
}

def DeclareEventIdArrayOp : PTO_Op<"declare_eventid_array"> {
  let summary = "An array of event ids on the stack";
  let results = (outs PTO_EventIdArray:$result);
  let assemblyFormat = "attr-dict `->` qualified(type($result))";
  let hasVerifier = 1;
}

def EventIdArrayGetOp : PTO_Op<"eventid_array_get"> {
  let summary = "Reads an event id";
  let arguments = (ins PTO_EventIdArray:$array, Index:$index);
  let results = (outs Index:$value);
  let assemblyFormat = "$array `[` $index `]` attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def EventIdArraySetOp : PTO_Op<"eventid_array_set"> {
  let summary = "Writes an event id";
  let arguments = (ins PTO_EventIdArray:$array, Index:$index, Index:$value);
  let assemblyFormat = [{
    $array `[` $index `]` `,` $value attr-dict `:` qualified(type($array))
  }];
  let hasVerifier = 1;
}

#endif // TILEWRIGHT_DIALECT_PTO_AGGREGATEOPS_TD
