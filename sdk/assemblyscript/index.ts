// Write Weir operators in AssemblyScript:
//
//   import { Output, register } from "./weir";
//
//   export * from "./weir/exports";
//
//   register((record: Uint8Array, out: Output): void => {
//     out.emit(record);
//   });

export { File, readFile } from "./file";
export { Keyed, registerKeyed } from "./keyed";
export { Operator, register, registerStateful, registerStateless } from "./operator";
export { Output, useMeta } from "./output";
export { Level, log, reject } from "./report";
export { State, Store } from "./state";
